import { ownQuestions, withoutQuestions } from '../model/questions.ts';
import type { Rules } from '../model/records/rules.ts';
import type { Task } from '../model/records/task.ts';
import type { Worker } from '../model/records/worker.ts';
import { isAtWork } from '../model/task.ts';
import {
  decidePermission,
  denial,
  describeRequest,
  type PermissionRequest,
  type Verdict,
} from '../policy/permissions.ts';
import type { Core } from '../ports/core.ts';
import { KEYS } from '../state/keys.ts';
import { amendTask } from '../state/registry.ts';
import { readerOf, transact } from '../state/transaction.ts';
import { truncate } from '../util/text.ts';
import { askAndWait, keyOf, MAX_QUESTION_CHARS } from './questions.ts';

export interface PermissionCall {
  request: PermissionRequest;
  ms: number;
  /** Aborted when the agent no longer wants an answer, as when a person has given one in its terminal. */
  signal?: AbortSignal;
  token?: string;
}

export const TASK_IS_OVER = denial('you have no open task, so stop work and end your turn');
const NOBODY_TO_ASK = denial('the tier does not allow that, and there is no open task to ask for it on');

const readCurrentTask = async (core: Core, { current }: Worker): Promise<Task | undefined> =>
  current ? readerOf(core).get(KEYS.task(current)) : undefined;

export const hasTaskAtWork = async (core: Core, worker: Worker): Promise<boolean> =>
  isAtWork(await readCurrentTask(core, worker));

export const rulesInForce = async (core: Core, worker: Worker): Promise<Rules> =>
  (await readCurrentTask(core, worker))?.rules ?? worker.rules;

/** Once its task is over or in review, a worker may change nothing, unless a person has prompted it in its terminal. */
function decideWithoutTask(worker: Worker, request: PermissionRequest): Verdict {
  const verdict = decidePermission(worker.rules, request, worker) ?? NOBODY_TO_ASK;
  const isHarmless = request.kind === 'bridge' || request.kind === 'read';
  return !verdict.allow || isHarmless || worker.run?.turn?.ours === false ? verdict : TASK_IS_OVER;
}

/** Returns the verdict of the task's rules, or else the owner's. Returns nothing if the wait ran out first. */
export async function permit(
  core: Core,
  worker: Worker,
  { request, ms, signal, token }: PermissionCall,
): Promise<Verdict | undefined> {
  const task = await readCurrentTask(core, worker);
  if (!isAtWork(task)) return decideWithoutTask(worker, request);
  const decided = decidePermission(task.rules, request, worker);
  if (decided) return decided;

  const identity = core.redact(describeRequest(request), token);
  if (task.progress.allowed?.includes(keyOf('permission', identity))) return { allow: true };
  const text =
    identity.length > MAX_QUESTION_CHARS
      ? `(Too long to show whole.) ${truncate(identity, MAX_QUESTION_CHARS)}`
      : identity;
  const asked = { kind: 'permission', text, identity } as const;
  const outcome = await askAndWait(core, worker.name, task.id, asked, ms, signal).catch((error) => {
    if (error.code !== 'conflict') throw error;
  });
  if (!outcome || outcome.withdrawn) return NOBODY_TO_ASK;
  if (signal?.aborted) {
    await transact(core, KEYS.worker(worker.name), (tx) =>
      amendTask(tx, task.id, (task) => withoutQuestions(task, [outcome.id], tx.now)),
    );
  }
  const { answer } = outcome;
  if (!answer) return undefined;
  if (!answer.allow) return denial(`the owner said no${answer.text ? ` (${answer.text})` : ''}`);
  return (await hasTaskAtWork(core, worker)) ? { allow: true } : TASK_IS_OVER;
}

export const awaitsPermission = async (core: Core, worker: Worker): Promise<boolean> =>
  ownQuestions(await readCurrentTask(core, worker), 'permission').length > 0;
