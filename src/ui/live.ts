// Hooks that keep the page in step with the daemon.
import { useEffect, useState } from 'preact/hooks';
import type { Client } from '../client.ts';
import { BridgeError, problemOf, withHint } from '../core/util/errors.ts';
import type { ActivityView, DayView, SessionView, TaskView } from '../core/views/schemas.ts';

const RETRY_MS = 1000;
const SETTLE_MS = 150;
/** Usage changes without an event, so the page also polls. */
const REFRESH_MS = 3000;
const ACTIVITY_MS = 400;
const ENTRIES_SHOWN = 1000;

const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

export interface Overview {
  tasks: TaskView[];
  sessions: SessionView[];
  tiers: Awaited<ReturnType<Client['tiers']>>['tiers'];
  usage: Awaited<ReturnType<Client['usage']>>['tiers'];
  today: DayView[];
}

async function readOverview(client: Client): Promise<Overview> {
  const [{ tasks }, { sessions }, { tiers }, usage] = await Promise.all([
    client.recent(),
    client.workers(),
    client.tiers(),
    client.usage(),
  ]);
  return { tasks, sessions, tiers, usage: usage.tiers, today: usage.today ?? [] };
}

export type Link = 'connecting' | 'live' | 'offline' | 'signed out';

export function useOverview(client: Client): { overview?: Overview; link: Link } {
  const [state, setState] = useState<{ overview?: Overview; link: Link }>({ link: 'connecting' });
  useEffect(() => {
    let wake = (): void => {};
    let isSignedOut = false;
    // A browser has six connections to one server for all its tabs, so only a tab in view holds one open.
    let inView = new AbortController();
    document.addEventListener('visibilitychange', () => inView.abort());
    async function listen(): Promise<void> {
      for (; !isSignedOut; await pause(RETRY_MS)) {
        if (document.hidden) continue;
        inView = new AbortController();
        await client
          .events({}, inView)
          .then((events) => events.pipeTo(new WritableStream({ start: () => wake(), write: () => wake() })))
          .catch(() => {});
        wake();
      }
    }
    async function refresh(): Promise<void> {
      while (!isSignedOut) {
        const woken = new Promise<void>((resolve) => {
          wake = resolve;
        });
        await readOverview(client).then(
          (overview) => setState({ overview, link: 'live' }),
          (error) => {
            isSignedOut = error instanceof BridgeError && error.code === 'unauthorized';
            setState((old) => ({ ...old, link: isSignedOut ? 'signed out' : 'offline' }));
          },
        );
        await Promise.all([pause(SETTLE_MS), Promise.race([woken, pause(REFRESH_MS)])]);
      }
    }
    void Promise.all([listen(), refresh()]);
  }, [client]);
  return state;
}

export function useActivity(client: Client, task_id: string): ActivityView['entries'] {
  const [entries, setEntries] = useState<ActivityView['entries']>([]);
  useEffect(() => {
    const over = new AbortController();
    async function follow(): Promise<void> {
      for (let after = 0; !over.signal.aborted; ) {
        const page = await client.activity({ task_id, after }, over).catch(() => undefined);
        if (page?.entries.length) setEntries((old) => [...old, ...page.entries].slice(-ENTRIES_SHOWN));
        after = page?.next ?? after;
        // The worker of a task that has ended may still send output.
        await pause(document.hidden || page?.task.finished_at ? REFRESH_MS : ACTIVITY_MS);
      }
    }
    void follow();
    return () => over.abort();
  }, [client, task_id]);
  return entries;
}

/** Fetches the task when its phase changes. An apply or an undo changes no phase, so a task with changes is polled. */
export function useWholeTask(client: Client, { task_id, phase, saving }: TaskView): TaskView | 'expired' | undefined {
  const [whole, setWhole] = useState<TaskView | 'expired'>();
  useEffect(() => {
    const over = new AbortController();
    async function follow(): Promise<void> {
      for (; !over.signal.aborted; await pause(REFRESH_MS)) {
        const task = await client
          .task({ task_id }, over)
          .catch((error) => (error.code === 'unknown_task' ? ('expired' as const) : undefined));
        if (!task) continue;
        setWhole(task);
        if (task === 'expired' || !task.changes?.state) return;
      }
    }
    void follow();
    return () => over.abort();
  }, [client, task_id, phase, saving]);
  return whole;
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
  problem?: string;
  run(work: () => Promise<unknown>): void;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ busy: false });
  return {
    ...state,
    run(work) {
      if (state.busy) return;
      setState({ busy: true });
      work().then(
        () => setState({ busy: false }),
        (error) => setState({ busy: false, problem: withHint(problemOf(error)) }),
      );
    },
  };
}
