import { validateHostHeader, validateOriginHeader } from '@modelcontextprotocol/server';
import type { Context, MiddlewareHandler } from 'hono';
import type { Config } from '../core/config.ts';
import { BridgeError } from '../core/errors.ts';

const HINT = 'Add the name to server.allowed_hosts if it is yours.';

export const urlHost = (host: string): string => (host.includes(':') && !host.startsWith('[') ? `[${host}]` : host);

/** Keeps web pages out: one from another origin, and one whose name was rebound to this address. */
export function checkHostAndOrigin({ server }: Config): MiddlewareHandler {
  const allowed = ['localhost', '127.0.0.1', '[::1]', urlHost(server.host).toLowerCase(), ...server.allowed_hosts];
  return (c, next) => {
    const host = c.req.header('host') ?? new URL(c.req.url).host;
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
