import type { HttpProxy } from './proxy-variables.ts';

export interface Outgoing {
  method: 'GET' | 'POST';
  headers: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

/** A runtime's way to make one call, directly or through the given proxy. */
export interface HttpClient {
  send(url: URL, request: Outgoing, proxy?: HttpProxy): Promise<Response>;
  close(): Promise<void>;
}
