import { isLoopback } from '../core/policy/guard.ts';

/** Bun's `fetch` would send a call to loopback, with the owner's token, to the proxy that HTTP_PROXY names. */
export const fetchDaemon = (url: string | URL, init?: RequestInit): Promise<Response> =>
  fetch(url, isLoopback(new URL(url).hostname) ? { ...init, proxy: false } : init);
