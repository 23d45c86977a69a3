import { messageOf } from '../core/util/errors.ts';

export interface Listener {
  port: number;
  /** Stops accepting, lets answers under way go out for a moment, then closes every connection. */
  close(): Promise<void>;
}

export type Fetch = (request: Request) => Response | Promise<Response>;
export type Listen = (fetch: Fetch, host: string, port: number) => Promise<Listener>;

export const CLOSE_GRACE_MS = 500;
const USUAL_PORT = 8765;

/** A configured port is the only choice. Otherwise the last one comes first, because terminal workers still call it. */
export async function listenOnSomePort(
  listen: (port: number) => Promise<Listener>,
  host: string,
  configured: number | undefined,
  last: number | undefined,
): Promise<Listener> {
  const preferred = [last, configured ?? USUAL_PORT].filter((port): port is number => Boolean(port));
  for (const port of configured ? [] : preferred) {
    const listener = await listen(port).catch(() => undefined);
    if (listener) return listener;
  }
  return listen(configured ?? 0).catch((error) => {
    if (error.code !== 'EADDRINUSE') throw new Error(`Cannot listen on ${host}: ${messageOf(error)}`);
    throw new Error(`Port ${configured} on ${host} is in use. Stop what holds it, or choose another with --port.`);
  });
}
