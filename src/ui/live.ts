// Hooks that read from the daemon and act on it.

import { createContext } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import type { Client } from '../client.ts';
import { BridgeError, type Problem, problemOf } from '../core/util/errors.ts';
import type { Connection, Status } from './connection.ts';

export const Daemon = createContext(undefined as unknown as Connection);

/** How the browser reports a request that got no answer. */
const isNetworkError = (error: unknown): boolean => error instanceof TypeError || error instanceof DOMException;

export function useStatus(): Status {
  const connection = useContext(Daemon);
  const [status, setStatus] = useState(connection.status);
  useEffect(() => {
    setStatus(connection.status);
    return connection.subscribe(() => setStatus(connection.status));
  }, [connection]);
  return status;
}

export interface Loaded<T> {
  data?: T;
  problem?: Problem;
}

type Load<T> = (client: Client, options: { signal: AbortSignal }) => Promise<T>;

/**
 * Keeps the result of `load` up to date until `key` changes. With `once`, it only retries a load that got no answer.
 * With `onlyInView`, it rests while the tab is hidden.
 */
export function useLive<T>(key: unknown, load: Load<T>, { once = false, onlyInView = false } = {}): Loaded<T> {
  const connection = useContext(Daemon);
  const [state, setState] = useState<Loaded<T> & { key?: unknown }>({});
  useEffect(() => {
    const over = new AbortController();
    let [isLoading, isDue] = [false, false];
    async function reload(): Promise<void> {
      isDue = isLoading;
      if (isLoading) return;
      isLoading = true;
      const loaded = await load(connection.client, over).then(
        (data) => ({ data }),
        // The banner speaks for a daemon that is away, and what was loaded before stays in view.
        (error) => (isNetworkError(error) ? undefined : { problem: problemOf(error) }),
      );
      isLoading = false;
      if (over.signal.aborted) return;
      if (loaded) setState((old) => ({ data: old.key === key ? old.data : undefined, ...loaded, key }));
      if (once && loaded && !('problem' in loaded && loaded.problem.code.endsWith('_unavailable'))) unsubscribe();
      else if (isDue && loaded) void reload();
    }
    const unsubscribe = connection.subscribe(() => {
      if (connection.status === 'live' && !(onlyInView && document.hidden)) void reload();
    });
    void reload();
    return () => {
      over.abort();
      unsubscribe();
    };
  }, [key]);
  return state.key === key ? state : {};
}

export function useNow(): number {
  const [now, setNow] = useState(Date.now());
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return now;
}

export interface Action {
  busy: boolean;
  problem?: Problem;
  run(work: (client: Client) => Promise<unknown>): void;
}

const NO_ANSWER = new BridgeError(
  'host_unavailable',
  'The daemon did not answer, so this may or may not have been done.',
  'It is safe to try again.',
);

export function useAction(): Action {
  const connection = useContext(Daemon);
  const [state, setState] = useState<Omit<Action, 'run'>>({ busy: false });
  // A second click can come before the first has been rendered.
  const isRunning = useRef(false);
  return {
    ...state,
    async run(work) {
      if (isRunning.current) return;
      isRunning.current = true;
      setState({ busy: true });
      const problem = await work(connection.client).then(
        () => undefined,
        (error) => problemOf(isNetworkError(error) ? NO_ANSWER : error),
      );
      isRunning.current = false;
      setState({ busy: false, problem });
      connection.refresh();
    },
  };
}
