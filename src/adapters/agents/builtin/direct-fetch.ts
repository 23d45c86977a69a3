import { type Outgoing, openNetwork } from '../../proxy/network/network.ts';

export type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>;

/** A `fetch` for calls to the daemon. It has no time limit, and ignores proxy variables and redirects. */
export async function openDirectFetch(): Promise<Fetch> {
  const network = await openNetwork({});
  return (url, { method = 'GET', headers, body, signal } = {}) =>
    network.fetch(String(url), {
      method: method as Outgoing['method'],
      headers: Object.fromEntries(new Headers(headers)),
      body: body as string | undefined,
      signal: signal ?? new AbortController().signal,
    });
}
