import type { Environment } from '../../core/policy/guard.ts';

export interface Outgoing {
  method: 'GET' | 'POST';
  headers: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

/** Calls gateways. A call has no deadline but its signal, and never follows a redirect. */
export interface Network {
  fetch(url: string, request: Outgoing): Promise<Response>;
  close(): Promise<void>;
}

export async function openNetwork(_env: Environment): Promise<Network> {
  const { Agent, fetch } = await import('undici');
  const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });
  return {
    fetch: (url, request) => fetch(url, { ...request, redirect: 'manual', dispatcher }) as unknown as Promise<Response>,
    close: () => dispatcher.destroy(),
  };
}
