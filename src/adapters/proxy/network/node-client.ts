import { isIP } from 'node:net';
import type { Readable } from 'node:stream';
import { createSecureContext } from 'node:tls';
import { Agent, type Dispatcher, Pool, ProxyAgent } from 'undici';
import type { HttpClient, Outgoing } from './http-client.ts';
import type { HttpProxy } from './proxy-variables.ts';

const CONNECT_TIMEOUT_MS = 20_000;
const END_LAG_MS = 250;
const NO_BODY = [204, 205, 304];

/** Node 20's `Readable.toWeb` buffers thousands of chunks, and can throw uncaught after a cancel. */
function toWeb(body: Readable): ReadableStream<Uint8Array> {
  const chunks = body[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    // The body's end may lag its last event, and waiting for it keeps the connection for the next call.
    cancel() {
      const late = setTimeout(() => body.destroy(), END_LAG_MS).unref();
      const stop = (): void => {
        clearTimeout(late);
        body.destroy();
      };
      chunks.next().then(stop, stop);
    },
  });
}

/** undici notices an abort only once it has connected. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Uses undici's `request`, since its `fetch` is slower, refuses ports such as 6000 and hides a proxy's 407. */
export function nodeClient(ca: string[] | undefined): HttpClient {
  // One context for all connections, since parsing the roots is slow.
  const connect = { timeout: CONNECT_TIMEOUT_MS, ...(ca && { secureContext: createSecureContext({ ca }) }) };
  const direct = new Agent({ connect });
  let tunnel: Dispatcher | undefined;

  function start(url: URL, request: Outgoing, proxy?: HttpProxy): Promise<Dispatcher.ResponseData> {
    const options = {
      ...request,
      origin: url.origin,
      path: url.pathname + url.search,
      headersTimeout: 0,
      bodyTimeout: 0,
    };
    if (!proxy) return direct.request(options);
    if (url.protocol === 'https:') {
      tunnel ??= new ProxyAgent({
        uri: proxy.origin,
        headers: proxy.headers,
        proxyTls: connect,
        requestTls: connect,
        clientFactory: (origin, rest) => new Pool(origin, { ...rest, headersTimeout: CONNECT_TIMEOUT_MS }),
      });
      return tunnel.request(options);
    }
    // A ProxyAgent would tunnel plain HTTP through a TLS proxy, and most proxies allow tunnels only to port 443.
    const { hostname } = new URL(proxy.origin);
    const inAbsoluteForm = {
      origin: proxy.origin,
      servername: isIP(hostname) ? '' : hostname,
      path: url.origin + options.path,
      headers: { ...request.headers, ...proxy.headers, host: url.host },
    };
    return direct.request({ ...options, ...inAbsoluteForm });
  }

  return {
    async send(url, request, proxy) {
      const { statusCode: status, headers, body } = await unlessAborted(start(url, request, proxy), request.signal);
      const pairs = Object.entries(headers).map(([name, value]): [string, string] => [name, String(value)]);
      // Some servers compress although they are asked not to.
      const isGzipped = headers['content-encoding'] === 'gzip';
      const stream = NO_BODY.includes(status) ? null : toWeb(body);
      return new Response(isGzipped ? stream?.pipeThrough(new DecompressionStream('gzip')) : stream, {
        status,
        headers: pairs,
      });
    },
    close: async () => void (await Promise.all([direct.destroy(), tunnel?.destroy()])),
  };
}
