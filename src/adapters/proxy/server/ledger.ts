// All that one model call reads from the store and commits to it.

import { providerOf } from '../../../core/config/lookup.ts';
import { type AnswerVerdict, noteAnswer } from '../../../core/model/answers.ts';
import { workOf } from '../../../core/model/attempts.ts';
import type { ActiveTask, Delay, FinalState, Spent, Task } from '../../../core/model/records/task.ts';
import type { Worker } from '../../../core/model/records/worker.ts';
import { isActive, withProgress } from '../../../core/model/task.ts';
import { abortTask, currentTask, type WorkerWithTask } from '../../../core/model/worker.ts';
import type { Gateway } from '../../../core/policy/guard.ts';
import type { Core } from '../../../core/ports/core.ts';
import { appendActivity } from '../../../core/state/activity.ts';
import { budgetRefusal } from '../../../core/state/budgets.ts';
import { chargeTask } from '../../../core/state/charges.ts';
import { KEYS } from '../../../core/state/keys.ts';
import { amendTask, applyTransition, type Transition } from '../../../core/state/registry.ts';
import { retryCommit } from '../../../core/state/retry-commit.ts';
import { type Reader, readerOf, type Tx, transact } from '../../../core/state/transaction.ts';
import { sentences } from '../../../core/util/text.ts';

export interface Ledger {
  /** Why a budget allows no more calls. */
  budgetRefusal(): Promise<string | undefined>;
  charge(gateway: Gateway, spent: Spent, verdict: AnswerVerdict | undefined): Promise<void>;
  noteAnswer(verdict: AnswerVerdict): Promise<void>;
  showDelay(delay: Delay | undefined): Promise<void>;
  /** Adds to the task's warning, unless that has the same `topic` already. */
  warn(topic: string, details: string): Promise<void>;
  fail(finalState: FinalState): Promise<void>;
}

/** An agent goes on after its reply, and those calls are the task's too. A person's own turn is no task's. */
const payingTask = ({ current, run }: Worker): string | undefined =>
  current ?? (run?.turn && !run.turn.ours ? undefined : (run?.lastTask ?? run?.proxy?.lastTask));

/** `worker` is the record as it was when the call began. */
export function ledgerFor(deps: { core: Core; stopped: AbortSignal }, worker: Worker): Ledger {
  const { core } = deps;
  const { name, tier } = worker;
  const taskId = payingTask(worker);
  const commit = (work: (tx: Tx) => Promise<unknown>): Promise<void> =>
    retryCommit(deps, () => transact(core, KEYS.worker(name), async (tx) => void (await work(tx))));
  const readTask = async (reader: Reader): Promise<Task | undefined> =>
    taskId === undefined ? undefined : reader.get(KEYS.task(taskId));
  const amend = async (change: (task: ActiveTask, tx: Tx) => Task | Promise<Task>): Promise<void> => {
    if (taskId !== undefined)
      await commit((tx) =>
        amendTask(tx, taskId, (task) => (isActive(task) && task.workerId === worker.id ? change(task, tx) : task)),
      );
  };
  /** Changes nothing once the task has ended, or has a reply in review: its worker's calls no longer matter to it. */
  const whileAtWork = (tx: Tx, transition: Transition): Promise<unknown> =>
    applyTransition(tx, name, (pair: WorkerWithTask, ctx) => {
      const task = currentTask(pair);
      return task && task.id === taskId && !task.review && pair.worker.run?.id === worker.run?.id
        ? transition(pair, ctx, tx)
        : pair;
    });
  const judge = (tx: Tx, verdict: AnswerVerdict): Promise<unknown> =>
    whileAtWork(tx, (pair, ctx) => noteAnswer(pair, verdict, ctx));
  // All of a tier's calls write one record, and would otherwise make each other's commits retry.
  const withDayLock = <T>(work: () => Promise<T>): Promise<T> => core.locks(KEYS.day(tier), work);

  return {
    // It waits for the charges under way, such as that of a call which the worker has just hung up on.
    budgetRefusal: () =>
      withDayLock(() =>
        retryCommit(deps, async () => budgetRefusal(core, readerOf(core), tier, await readTask(readerOf(core)))),
      ),
    charge({ url, model }, spent, verdict) {
      const payer = { tier, workerId: worker.id, taskId, provider: providerOf({ base_url: url, model }) };
      const id = core.newId();
      return withDayLock(() =>
        commit(async (tx) => {
          // The commit may have gone through although its answer was lost.
          if (workOf(await readTask(tx), worker.id)?.lastCharge === id) return;
          await chargeTask(tx, payer, spent, id);
          if (verdict) await judge(tx, verdict);
        }),
      );
    },
    noteAnswer: (verdict) => commit((tx) => judge(tx, verdict)),
    showDelay: (delay) =>
      amend(async (task, tx) => {
        if (JSON.stringify(task.progress.delay) === JSON.stringify(delay)) return task;
        if (delay && delay.reason !== 'gateway_busy' && delay.reason !== task.progress.delay?.reason)
          await appendActivity(tx, task, [{ kind: 'phase', text: delay.reason, detail: delay.message }]);
        return withProgress(task, { delay });
      }),
    warn: (topic, details) =>
      amend((task) =>
        task.warning?.includes(topic) ? task : { ...task, warning: sentences(task.warning, topic, details) },
      ),
    fail: (finalState) => commit((tx) => whileAtWork(tx, (pair, ctx) => abortTask(pair, finalState, ctx))),
  };
}
