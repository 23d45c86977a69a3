import * as v from 'valibot';
import type { EndedTask, Reply, Task } from '../model/records/task.ts';
import { isFinal, keepLateReply } from '../model/task.ts';
import { acceptOwnerReply, acceptReply, confirmDelivery, noteLateReply } from '../model/turns.ts';
import { dueMessages, markUpdatesRead } from '../model/updates.ts';
import { type Caller, requireOwn } from '../policy/access.ts';
import { describeUpdates } from '../services/worker-updates.ts';
import { KEYS } from '../state/keys.ts';
import { applyTransition, loadForChange, requireTask, savePair, saveTask } from '../state/registry.ts';
import { saveDelivery } from '../state/reports.ts';
import { readerOf, type Tx, transact, transitionContext } from '../state/transaction.ts';
import { BridgeError } from '../util/errors.ts';
import { canonicalJson, jsonObject } from '../util/json.ts';
import { newsOf } from '../views/prompts.ts';
import { taskSummary } from '../views/task.ts';
import { citationsField, citationsOf } from './citations.ts';
import { id } from './fields.ts';
import { ANYONE, type Call, operation } from './operation.ts';

/** What a refusal takes of a page, besides the news. */
const REFUSAL_BYTES = 1000;
const CONTRADICTS = 'The task has a different reply already. This one was kept as its late_reply.';

/** A `refusal` is thrown only after the commit, so that what was written is kept. */
type Outcome = { task: Task; refusal?: string };

export const reply = operation(
  ANYONE,
  {
    task_id: id,
    result: v.pipe(v.string(), v.description('The complete answer. Nothing else that you write is seen.')),
    status: v.optional(v.picklist(['done', 'failed']), 'done'),
    data: v.optional(jsonObject),
    citations: citationsField,
  },
  async (call, { task_id, result, status, data, citations: given }) => {
    const { core, caller } = call;
    const citations = citationsOf(caller, given);
    const found = await requireTask(readerOf(core), task_id, core.clock.now());
    requireOwn(caller, found);
    const { task, refusal } = await transact(core, KEYS.worker(found.session), async (tx): Promise<Outcome> => {
      const task = await requireTask(tx, task_id, tx.now);
      const reply: Reply = { result, status, data, citations };
      if (caller.role === 'worker' && dueMessages(task).length > 0)
        return { task, refusal: await refuseWithNews(call, tx, task) };
      if (!isFinal(task)) return { task: await replyInTime(tx, task, reply, caller) };
      const pair = caller.role === 'worker' ? await loadForChange(tx, task.session) : undefined;
      if (pair) await savePair(tx, pair, noteLateReply(pair, task));
      return replyLate(tx, task, reply);
    });
    if (refusal) throw new BridgeError('conflict', refusal);
    return taskSummary(task);
  },
);

const isSame = (kept: Reply | undefined, reply: Reply): boolean =>
  canonicalJson({ ...kept, cited: undefined }) === canonicalJson(reply);

/** The refusal holds the messages that the worker has not seen, unless they are too long for one answer. */
async function refuseWithNews({ pageBytes = Infinity, signal }: Call, tx: Tx, task: Task): Promise<string> {
  const news = await describeUpdates(tx, task);
  const fits = new TextEncoder().encode(JSON.stringify(news)).length <= pageBytes - REFUSAL_BYTES;
  if (fits && !signal?.aborted) {
    await applyTransition(tx, task.session, (pair, ctx) => markUpdatesRead(confirmDelivery(pair, ctx)));
  }
  return `Your reply was not kept, and the task goes on.\n${newsOf(task.id, fits ? news : undefined)}`;
}

async function replyInTime(tx: Tx, task: Task, reply: Reply, caller: Caller): Promise<Task> {
  const pair = await loadForChange(tx, task.session);
  if (pair?.worker.current !== task.id) {
    throw new BridgeError('conflict', 'The task has not been delivered yet, so it cannot have a reply.');
  }
  const isRetry =
    (task.review || task.progress?.updates.some(({ kind }) => kind === 'revision' || kind === 'conflict')) &&
    isSame(await tx.get(KEYS.reply(task.id)), reply);
  if (isRetry) return task;
  if (task.review)
    throw new BridgeError('conflict', 'The task has a reply that is being checked. This one was not kept.');
  const [before, accept] =
    caller.role === 'worker' ? [await saveDelivery(tx, pair), acceptReply] : [pair, acceptOwnerReply];
  const replied = accept(before, reply, transitionContext(tx));
  tx.put(KEYS.reply(task.id), reply);
  await savePair(tx, before, replied);
  return replied.task ?? task;
}

async function replyLate(tx: Tx, task: EndedTask, reply: Reply): Promise<Outcome> {
  const repeats = (kept: Reply | undefined): boolean => isSame(kept, reply);
  if (task.work?.hasReply && repeats(await tx.get(KEYS.reply(task.id)))) return { task };
  const refusal = task.work?.hasReply && CONTRADICTS;
  if (task.end.hasLateReply) {
    if (repeats(await tx.get(KEYS.lateReply(task.id)))) return { task, refusal };
    throw new BridgeError('conflict', 'The task has ended and holds a late reply already. This one was not kept.');
  }
  tx.put(KEYS.lateReply(task.id), reply);
  saveTask(tx, task, keepLateReply(task, transitionContext(tx)));
  return { task, refusal };
}
