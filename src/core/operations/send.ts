import * as v from 'valibot';
import { sha256 } from '../auth.ts';
import { defaultTierName, requireTier } from '../config.ts';
import { stateOf, withWorker } from '../desk.ts';
import { BridgeError } from '../errors.ts';
import { order } from '../orders.ts';
import type { Core } from '../ports.ts';
import { KEYS, type Task } from '../records.ts';
import { loadDesk, saveDesk, saveTask } from '../registry.ts';
import { DEFAULT_SESSION, findSession, unknownSession } from '../sessions.ts';
import { isExpired } from '../task.ts';
import { type Reader, readerOf, transact } from '../transaction.ts';
import { collect } from './collect.ts';
import { DEFAULT_WAIT_S, id, waitSeconds } from './fields.ts';
import { blocking, OWNER, operation } from './operation.ts';

interface Submission {
  session: string;
  message: string;
  timeout_s: number;
  request_id?: string;
}

interface Retry {
  hash: string;
  fingerprint: string;
}

export const send = operation(
  OWNER,
  {
    message: v.pipe(v.string(), v.nonEmpty('must not be empty'), v.description('The whole task.')),
    session: v.optional(v.pipe(id, v.description('A worker from bridge_spawn.')), DEFAULT_SESSION),
    wait_s: waitSeconds(DEFAULT_WAIT_S),
    timeout_s: v.optional(
      v.pipe(v.number(), v.minValue(0.001), v.maxValue(31_536_000), v.description('Fail it after running this long.')),
      3600,
    ),
    request_id: v.optional(v.pipe(id, v.description('Repeat it on a retry to get the same task.'))),
  },
  (call, input) =>
    blocking(call, input.wait_s, async () => collect(call, await submit(call.core, input), input.wait_s)),
);

async function submit(core: Core, submission: Submission): Promise<string> {
  const { session, message, timeout_s, request_id } = submission;
  const retry: Retry | undefined = request_id
    ? {
        hash: await sha256(JSON.stringify(request_id)),
        fingerprint: await sha256(JSON.stringify([session, message, timeout_s])),
      }
    : undefined;
  // Asked before the session is looked for, because a task outlives its worker.
  const first = await firstTask(readerOf(core), retry, core.clock.now());
  return first ?? enqueue(core, await workerFor(core, session), submission, retry);
}

async function firstTask(reader: Reader, retry: Retry | undefined, now: number): Promise<string | undefined> {
  const first = retry && (await reader.get(KEYS.request(retry.hash)));
  const task = first && (await reader.get(KEYS.task(first.taskId)));
  if (!first || !task || isExpired(task, now)) return undefined;
  if (first.fingerprint === retry?.fingerprint) return task.id;
  const hint = 'Use a new request_id for a new task.';
  throw new BridgeError('conflict', `That request_id made task ${task.id}, with other input.`, hint);
}

/** A worker that is not running goes past the runner first, so that a refusal reaches the caller and makes no task. */
async function workerFor(core: Core, session: string): Promise<string> {
  const worker = await findSession(readerOf(core), session);
  if (worker && !worker.provisional && stateOf(worker) !== 'gone') return worker.name;
  if (!worker && session !== DEFAULT_SESSION) throw unknownSession(session);
  const name = worker?.name ?? session;
  const usual = name === DEFAULT_SESSION ? defaultTierName(core.config) : undefined;
  const tier = requireTier(core.config, usual ?? worker?.tier).name;
  return order(core, { kind: 'ensure', name, tier });
}

function enqueue(core: Core, name: string, submission: Submission, retry: Retry | undefined): Promise<string> {
  return transact(core, KEYS.worker(name), async (tx) => {
    const first = await firstTask(tx, retry, tx.now);
    if (first) return first;
    const desk = await loadDesk(tx, name);
    if (!desk || desk.worker.stopping) throw unknownSession(name);
    const { worker } = desk;
    if (worker.queue.length >= core.config.limits.queued_tasks) {
      const hint = 'Wait for some of them, or spawn another worker.';
      throw new BridgeError('queue_full', `${worker.queue.length} tasks are queued for ${name} already.`, hint);
    }
    const task: Task = {
      id: core.newId(),
      session: name,
      workerId: worker.id,
      tier: worker.tier,
      phase: 'queued',
      timeoutMs: Math.round(submission.timeout_s * 1000),
      nudges: 0,
      requestHash: retry?.hash,
      createdAt: tx.now,
    };
    saveTask(tx, undefined, task);
    tx.put(KEYS.message(task.id), { text: submission.message });
    if (retry) tx.put(KEYS.request(retry.hash), { taskId: task.id, fingerprint: retry.fingerprint });
    await saveDesk(tx, desk, withWorker(desk, { queue: [...worker.queue, task.id] }));
    return task.id;
  });
}
