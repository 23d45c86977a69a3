// Watches whether the daemon answers, and says when there may be something new to read.

import { type Client, createClient } from '../client.ts';
import { type ErrorCode, problemOf } from '../core/util/errors.ts';

const RETRY_MS = 1000;
const SETTLE_MS = 150;
/** Usage and applies come with no event, so the page also polls. */
const POLL_MS = 2000;
const PROBE_TIMEOUT_MS = 5000;

export type Status = 'connecting' | 'live' | 'offline' | 'not answering' | 'failing' | 'signed out';

const STATUS_AFTER: Partial<Record<ErrorCode, Status>> = {
  unauthorized: 'signed out',
  forbidden: 'failing',
  storage_unavailable: 'failing',
};

export interface Connection {
  client: Client;
  status: Status;
  /** Calls `listener` after each event and each poll. Returns the way to stop that. */
  subscribe(listener: () => void): () => void;
  /** Polls now. */
  refresh(): void;
}

export const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

export function connect(url: string, token: string): Connection {
  const listeners = new Set<() => void>();
  // An apply or a search may rightly take long, so no request has a deadline of its own. All end when a poll times out.
  let requests = new AbortController();
  let wake = (): void => {};
  const client = createClient({
    url,
    token,
    fetch: (to, init) =>
      fetch(to, { ...init, signal: AbortSignal.any([requests.signal, ...(init.signal ? [init.signal] : [])]) }),
  });
  const connection: Connection = {
    client,
    status: 'connecting',
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    refresh: () => wake(),
  };

  async function probe(): Promise<Status> {
    const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
    try {
      await client.tiers({}, { signal });
      return 'live';
    } catch (error) {
      if (!signal.aborted) return STATUS_AFTER[problemOf(error).code] ?? 'offline';
      requests.abort();
      requests = new AbortController();
      return 'not answering';
    }
  }

  async function poll(): Promise<void> {
    while (connection.status !== 'signed out') {
      const woken = new Promise<void>((resolve) => {
        wake = resolve;
      });
      connection.status = await probe();
      for (const listener of listeners) listener();
      await Promise.all([pause(SETTLE_MS), Promise.race([woken, pause(POLL_MS)])]);
    }
  }

  async function listen(): Promise<void> {
    // A browser has six connections to one server for all its tabs, so only a tab in view holds one open.
    let inView = new AbortController();
    document.addEventListener('visibilitychange', () => inView.abort());
    for (; connection.status !== 'signed out'; await pause(RETRY_MS)) {
      if (document.hidden) continue;
      inView = new AbortController();
      await client
        .events({}, inView)
        .then((events) => events.pipeTo(new WritableStream({ start: () => wake(), write: () => wake() })))
        .catch(() => {});
      wake();
    }
  }

  void Promise.all([poll(), listen()]);
  return connection;
}
