import { validateHostHeader, validateOriginHeader } from '@modelcontextprotocol/server';
import type { Context, MiddlewareHandler } from 'hono';
import { basePathOf, publicUrlOf } from '../core/config/lookup.ts';
import type { Config } from '../core/config/schema.ts';
import { BridgeError } from '../core/util/errors.ts';

const HINT = 'Add the name to server.allowed_hosts if it is yours.';

export const urlHost = (host: string): string => (host.includes(':') && !host.startsWith('[') ? `[${host}]` : host);

/** The last value is the nearest proxy's, and any before it are the caller's own words. */
const forwarded = (c: Context, { server }: Config, name: string): string | undefined =>
  server.trust_proxy ? c.req.header(`x-forwarded-${name}`)?.split(',').at(-1)?.trim() : undefined;

const hostAskedFor = (c: Context, config: Config): string =>
  forwarded(c, config, 'host') ?? c.req.header('host') ?? new URL(c.req.url).host;

export function baseUrlOf(c: Context, config: Config): string {
  const isSecure = (forwarded(c, config, 'proto') ?? c.req.url).startsWith('https');
  return publicUrlOf(config) ?? `${isSecure ? 'https' : 'http'}://${hostAskedFor(c, config)}${basePathOf(config)}`;
}

/** Keeps web pages out: one from another origin, and one whose name was rebound to this address. */
export function checkHostAndOrigin(config: Config): MiddlewareHandler {
  const { server } = config;
  const allowed = ['localhost', '127.0.0.1', '[::1]', urlHost(server.host).toLowerCase(), ...server.allowed_hosts];
  if (server.public_url) allowed.push(new URL(server.public_url).hostname);
  return (c, next) => {
    const host = hostAskedFor(c, config);
    if (!validateHostHeader(host, allowed).ok) {
      throw new BridgeError('forbidden', `The Host ${JSON.stringify(host)} is not allowed.`, HINT);
    }
    const origin = c.req.header('origin');
    if (!validateOriginHeader(origin, allowed).ok) {
      throw new BridgeError('forbidden', `The Origin ${JSON.stringify(origin)} is not allowed.`, HINT);
    }
    return next();
  };
}

export const bearerToken = (c: Context): string | undefined =>
  /^Bearer +(.+)$/i.exec(c.req.header('authorization') ?? '')?.[1];
