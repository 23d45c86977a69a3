// Commits a host's signals in order. Each commit takes all the signals that have arrived so far.

import type { Note } from '../../core/model/records/activity.ts';
import type { Worker } from '../../core/model/records/worker.ts';
import type { TransitionContext } from '../../core/model/task.ts';
import { becomeReady, noteLastMessage, observeIdle, openTurn } from '../../core/model/turns.ts';
import { enterConversation, loseRun, type WorkerWithTask, withRun } from '../../core/model/worker.ts';
import type { RunContext, Signal } from '../../core/ports/run.ts';
import { ENTRIES_KEPT } from '../../core/state/activity.ts';
import { KEYS } from '../../core/state/keys.ts';
import { applyTransition } from '../../core/state/registry.ts';
import { saveReport, saveTurnEnd } from '../../core/state/reports.ts';
import { type Tx, transact } from '../../core/state/transaction.ts';
import { problemOf } from '../../core/util/errors.ts';
import { pause } from '../../core/util/pause.ts';
import type { RunnerDeps } from '../deps.ts';
import { createOutputBuffer } from './output-buffer.ts';

const RETRY_MS = 1000;
/** The start of a turn waits this long for another signal to share its commit with. */
const SHARE_MS = 5;

type Item = Signal | { kind: 'note'; taskId: string; note: Note };

export interface Signals extends Pick<RunContext, 'report' | 'note'> {
  /** Resolves once the signals so far have been committed. */
  committed(): Promise<void>;
}

function transition(
  signal: Exclude<Signal, { kind: 'spent' }>,
  pair: WorkerWithTask,
  ctx: TransitionContext,
  tx: Tx,
  token?: string,
): WorkerWithTask {
  switch (signal.kind) {
    case 'ready':
      return becomeReady(enterConversation(pair, signal.conversation));
    case 'turn_opened':
      return openTurn(pair, signal, ctx);
    case 'turn_ended':
      return saveTurnEnd(tx, pair, signal, token).pair;
    case 'moved':
      return withRun(pair, { place: signal.place });
    case 'said':
      return noteLastMessage(pair, tx.core.redact(signal.text, token));
    case 'seen_idle':
      return observeIdle(pair, signal.since, ctx);
    case 'exited':
      tx.afterCommit(() => tx.core.log.warn({ session: pair.worker.name }, 'worker lost'));
      return loseRun(pair, { code: 'start_failed', message: tx.core.redact(signal.reason) }, ctx);
  }
}

export function signalsOf({ core, stopped }: RunnerDeps, worker: Worker, runId: string, token?: string): Signals {
  let queue: Item[] = [];

  async function apply(tx: Tx, item: Item): Promise<unknown> {
    if (item.kind === 'note') return saveReport(tx, worker, { taskId: item.taskId, notes: [item.note] }, token);
    if (item.kind === 'spent') return saveReport(tx, worker, item);
    return applyTransition(tx, worker.name, (pair, ctx) =>
      pair.worker.run?.id === runId ? transition(item, pair, ctx, tx, token) : pair,
    );
  }

  // A host never repeats a signal, so while the store is down signals stay queued, in order.
  async function drain(): Promise<void> {
    while (queue.length > 0 && !stopped.aborted) {
      const batch = queue.splice(0);
      try {
        await transact(core, KEYS.worker(worker.name), async (tx) => {
          for (const item of batch) await apply(tx, item);
        });
      } catch (error) {
        if (stopped.aborted) return;
        core.log.warn({ session: worker.name, err: error }, 'could not record a signal');
        if (problemOf(error).code !== 'storage_unavailable') continue;
        await pause(core.clock, RETRY_MS);
        queue = [...batch, ...queue].filter(({ kind }) => kind !== 'seen_idle');
      }
    }
  }

  let upcoming: Promise<void> | undefined;
  const committed = (): Promise<void> =>
    (upcoming ??= core.locks(`signals ${runId}`, () => {
      upcoming = undefined;
      return drain();
    }));

  function push(item: Item): void {
    if (item.kind === 'note' && queue.length >= ENTRIES_KEPT) return;
    queue.push(item);
    if (item.kind === 'turn_opened') core.clock.after(SHARE_MS, committed);
    else void committed();
  }

  const output = createOutputBuffer(core, token, (taskId, note) => push({ kind: 'note', taskId, note }));
  return {
    committed,
    note: output.note,
    report(signal) {
      if (signal.kind !== 'spent') output.end();
      push(signal);
    },
  };
}
