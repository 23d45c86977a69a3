import type { Environment } from '../../../core/policy/guard.ts';
import { messageOf } from '../../../core/util/errors.ts';
import { lazy } from '../../../core/util/lazy.ts';
import { trustedCertificates } from './certificates.ts';
import type { HttpClient, Outgoing } from './http-client.ts';
import { proxyFor } from './proxy-variables.ts';

export type { Outgoing };

/** Calls gateways. A call has no deadline but its signal, and never follows a redirect. */
export interface Network {
  fetch(url: string, request: Outgoing): Promise<Response>;
  close(): Promise<void>;
}

/** Bun has no connect timeout of its own, so the operating system's applies. */
function bunClient(ca: string[] | undefined): HttpClient {
  const closing = new AbortController();
  return {
    send: (url, request, proxy) =>
      fetch(url, {
        ...request,
        signal: AbortSignal.any([request.signal, closing.signal]),
        tls: ca && { ca },
        redirect: 'manual',
        timeout: false,
        // Unless told, Bun reads the process's own proxy variables.
        proxy: proxy ? { url: proxy.origin, headers: proxy.headers, respectNoProxy: false } : false,
      }),
    close: async () => closing.abort(),
  };
}

function causeOf(error: unknown): string {
  // A host with several addresses fails with one error for each, and no message.
  if (error instanceof AggregateError) return error.errors.map(causeOf).join(', ');
  const [message, { code }] = [messageOf(error), Object(error)];
  const cause =
    typeof code !== 'string' || message.includes(code) || code.startsWith('UND_') ? message : `${message} (${code})`;
  return /CERT|UNABLE_TO_VERIFY/.test(code)
    ? `${cause}. To trust a company's certificate, name its file in NODE_EXTRA_CA_CERTS.`
    : cause;
}

export const loadClient = lazy(async () =>
  process.versions.bun ? bunClient : (await import('./node-client.ts')).nodeClient,
);

/** Follows the proxy variables and extra certificates of `env`, and not those of the process. */
export async function openNetwork(env: Environment): Promise<Network> {
  const open = await loadClient();
  const client = open(await trustedCertificates(env));
  return {
    async fetch(address, request) {
      request.signal.throwIfAborted();
      const url = new URL(address);
      const proxy = proxyFor(url, env);
      // A server that compresses a stream holds its chunks back.
      const headers = { ...request.headers, 'accept-encoding': 'identity' };
      try {
        const response = await client.send(url, { ...request, headers }, proxy);
        if (!proxy || response.status !== 407) return response;
        await response.body?.cancel();
        throw new Error('Proxy Authentication Required (407)');
      } catch (error) {
        request.signal.throwIfAborted();
        const route = proxy ? ` through ${proxy.variable} (${proxy.origin})` : '';
        throw new Error(`Cannot reach ${url.host}${route}: ${causeOf(error)}`, { cause: error });
      }
    },
    close: client.close,
  };
}
