import * as v from 'valibot';
import type { EndedTask, Reply, Task } from '../model/records/task.ts';
import { isFinal, keepLateReply } from '../model/task.ts';
import { acceptOwnerReply, acceptReply, noteLateReply } from '../model/turns.ts';
import { type Caller, requireOwn } from '../policy/access.ts';
import { KEYS } from '../state/keys.ts';
import { loadPair, requireTask, savePair, saveTask } from '../state/registry.ts';
import { saveDelivery } from '../state/reports.ts';
import { readerOf, type Tx, transact, transitionContext } from '../state/transaction.ts';
import { BridgeError } from '../util/errors.ts';
import { canonicalJson, jsonObject } from '../util/json.ts';
import { taskSummary } from '../views/task.ts';
import { citationsField, citationsOf } from './citations.ts';
import { id } from './fields.ts';
import { ANYONE, operation } from './operation.ts';

export const reply = operation(
  ANYONE,
  {
    task_id: id,
    result: v.pipe(v.string(), v.description('The complete answer. Nothing else that you write is seen.')),
    status: v.optional(v.picklist(['done', 'failed']), 'done'),
    data: v.optional(jsonObject),
    citations: citationsField,
  },
  async ({ core, caller }, { task_id, result, status, data, citations: given }) => {
    const citations = citationsOf(caller, given);
    const found = await requireTask(readerOf(core), task_id, core.clock.now());
    requireOwn(caller, found);
    const { task, contradicts } = await transact(core, KEYS.worker(found.session), async (tx) => {
      const task = await requireTask(tx, task_id, tx.now);
      const reply: Reply = { result, status, data, citations };
      if (!isFinal(task)) return { task: await replyInTime(tx, task, reply, caller), contradicts: false };
      const pair = caller.role === 'worker' ? await loadPair(tx, task.session) : undefined;
      if (pair) await savePair(tx, pair, noteLateReply(pair, task));
      return replyLate(tx, task, reply);
    });
    if (contradicts) {
      throw new BridgeError('conflict', 'The task has a different reply already. This one was kept as its late_reply.');
    }
    return taskSummary(task);
  },
);

const isSame = (kept: Reply | undefined, reply: Reply): boolean =>
  canonicalJson({ ...kept, cited: undefined }) === canonicalJson(reply);

async function replyInTime(tx: Tx, task: Task, reply: Reply, caller: Caller): Promise<Task> {
  const pair = await loadPair(tx, task.session);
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

async function replyLate(tx: Tx, task: EndedTask, reply: Reply): Promise<{ task: Task; contradicts: boolean }> {
  const repeats = (kept: Reply | undefined): boolean => isSame(kept, reply);
  if (task.work?.hasReply && repeats(await tx.get(KEYS.reply(task.id)))) return { task, contradicts: false };
  const contradicts = task.work?.hasReply === true;
  if (task.end.hasLateReply) {
    if (repeats(await tx.get(KEYS.lateReply(task.id)))) return { task, contradicts };
    throw new BridgeError('conflict', 'The task has ended and holds a late reply already. This one was not kept.');
  }
  tx.put(KEYS.lateReply(task.id), reply);
  saveTask(tx, task, keepLateReply(task, transitionContext(tx)));
  return { task, contradicts };
}
