// What the proxy keeps in memory for each run that calls it, until that run ends.

import { join } from 'node:path';
import type { Delay } from '../../../core/model/records/task.ts';
import type { Worker } from '../../../core/model/records/worker.ts';
import { isFinal } from '../../../core/model/task.ts';
import type { Core } from '../../../core/ports/core.ts';
import { REASONING_FILE } from '../../../core/ports/run.ts';
import { KEYS } from '../../../core/state/keys.ts';
import { readerOf } from '../../../core/state/transaction.ts';
import { type ReasoningLog, reasoningLog } from '../chat/reasoning.ts';
import { type Repeats, watchRepeats } from './repeats.ts';

/** No deadline would end such a call, and it may hold the only turn at its gateway. */
const WITHOUT_TASK_MS = 30 * 60_000;

export interface CallInFlight {
  /** The task that was under way when the call began. */
  taskId?: string;
  delay?: Delay;
  signal: AbortSignal;
  abort(): void;
  /** To be called once it has been charged, or has come to nothing. */
  end(): void;
  ended: Promise<void>;
}

export interface Client {
  reasoning: ReasoningLog;
  repeats: Repeats;
  calls: Set<CallInFlight>;
  /** `hangUp` is aborted if the worker closes its connection. */
  startCall(taskId: string | undefined, hangUp: AbortSignal): CallInFlight;
}

export interface Clients {
  of(worker: Worker, runId: string): Client;
  /** Aborts every call, and resolves once each has ended. */
  close(): Promise<void>;
}

function startCall({ clock }: Core, taskId: string | undefined, hangUp: AbortSignal, onEnd: () => void): CallInFlight {
  const aborter = new AbortController();
  const abort = (): void => aborter.abort();
  hangUp.addEventListener('abort', abort, { once: true });
  if (hangUp.aborted) abort();
  const cancelLimit = taskId === undefined ? clock.after(WITHOUT_TASK_MS, abort) : undefined;
  let end = (): void => {};
  const ended = new Promise<void>((resolve) => {
    end = () => {
      cancelLimit?.();
      onEnd();
      resolve();
    };
  });
  return { taskId, signal: aborter.signal, abort, end, ended };
}

export function trackClients(core: Core, workersDir: string): Clients {
  const underWay = new Set<CallInFlight>();
  const clients = new Map<string, Client & { forget(): void }>();

  /** A call is given up once its run has ended or been interrupted, or its task has ended any way but `done`. */
  async function abortUnwanted(name: string, runId: string): Promise<void> {
    const client = clients.get(runId);
    const calls = [...(client?.calls ?? [])];
    const reader = readerOf(core);
    const worker = await reader.get(KEYS.worker(name));
    if (worker?.run?.id !== runId) return client?.forget();
    for (const { taskId, abort } of calls) {
      const left = taskId && taskId !== worker.current ? await reader.get(KEYS.task(taskId)) : undefined;
      if (worker.run.interruptedAt !== undefined || (isFinal(left) && left.phase !== 'done')) abort();
    }
  }

  function track({ id, name }: Worker, runId: string): Client {
    const check = (): void =>
      void abortUnwanted(name, runId).catch((error) =>
        core.log.warn({ session: name, err: error }, 'could not check on calls'),
      );
    const unwatch = core.store.watch(KEYS.worker(name), check);
    const client = {
      reasoning: reasoningLog(join(workersDir, id, REASONING_FILE)),
      repeats: watchRepeats(),
      calls: new Set<CallInFlight>(),
      startCall(taskId: string | undefined, hangUp: AbortSignal) {
        const call = startCall(core, taskId, hangUp, () => {
          for (const calls of [client.calls, underWay]) calls.delete(call);
        });
        for (const calls of [client.calls, underWay]) calls.add(call);
        // What it is for may have ended since the worker's record was read.
        check();
        return call;
      },
      forget() {
        if (!clients.delete(runId)) return;
        unwatch();
        for (const call of client.calls) call.abort();
      },
    };
    clients.set(runId, client);
    return client;
  }

  return {
    of: (worker, runId) => clients.get(runId) ?? track(worker, runId),
    async close() {
      for (const client of clients.values()) client.forget();
      await Promise.all([...underWay].map(({ ended }) => ended));
    },
  };
}
