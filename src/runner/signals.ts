// What a host tells of a run, committed in order. All that has come by the time that a commit begins goes into it.
import { ENTRIES_KEPT } from '../core/activity.ts';
import { type Desk, enterConversation, loseRun, withRun } from '../core/desk.ts';
import { problemOf } from '../core/errors.ts';
import type { RunContext, Signal } from '../core/hosts.ts';
import { KEYS, type Note, type Worker } from '../core/records.ts';
import { applyToDesk, keepTurnEnd } from '../core/registry.ts';
import { keepReport } from '../core/reports.ts';
import type { Moment } from '../core/task.ts';
import { type Tx, transact } from '../core/transaction.ts';
import { becomeReady, noteWords, observeIdle, openTurn } from '../core/turns.ts';
import type { RunnerDeps } from './deps.ts';
import { narrate } from './narration.ts';

const RETRY_MS = 1000;
/** The start of a turn waits this long for another signal to share its commit with. */
const SHARE_MS = 5;

type Item = Signal | { kind: 'note'; taskId: string; note: Note };

export interface Signals extends Pick<RunContext, 'report' | 'note'> {
  /** Resolves once those so far have been committed. */
  committed(): Promise<void>;
}

function transition(signal: Exclude<Signal, { kind: 'spent' }>, desk: Desk, at: Moment, tx: Tx, token?: string): Desk {
  switch (signal.kind) {
    case 'ready':
      return becomeReady(enterConversation(desk, signal.conversation));
    case 'turn_opened':
      return openTurn(desk, signal, at);
    case 'turn_ended':
      return keepTurnEnd(tx, desk, signal, token).desk;
    case 'moved':
      return withRun(desk, { place: signal.place });
    case 'said':
      return noteWords(desk, tx.core.redact(signal.text, token));
    case 'seen_idle':
      return observeIdle(desk, signal.since, at);
    case 'exited':
      tx.afterCommit(() => tx.core.log.warn({ session: desk.worker.name }, 'worker lost'));
      return loseRun(desk, { code: 'start_failed', message: tx.core.redact(signal.reason) }, at);
  }
}

export function signalsOf({ core, stopped }: RunnerDeps, worker: Worker, runId: string, token?: string): Signals {
  let queue: Item[] = [];

  async function apply(tx: Tx, item: Item): Promise<unknown> {
    if (item.kind === 'note') return keepReport(tx, worker, { taskId: item.taskId, notes: [item.note] }, token);
    if (item.kind === 'spent') return keepReport(tx, worker, item);
    return applyToDesk(tx, worker.name, (desk, at) =>
      desk.worker.run?.id === runId ? transition(item, desk, at, tx, token) : desk,
    );
  }

  // A signal comes once, so while the store is failing it is kept, and the later ones wait behind it.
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
        await new Promise<void>((resolve) => core.clock.after(RETRY_MS, resolve));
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

  const narration = narrate(core, token, (taskId, note) => push({ kind: 'note', taskId, note }));
  return {
    committed,
    note: narration.note,
    report(signal) {
      if (signal.kind !== 'spent') narration.end();
      push(signal);
    },
  };
}
