// A delegation that fails may go on in another tier, as the same task. Each earlier try is an attempt.

import type { FailureCode } from '../util/errors.ts';
import type { Rules } from './records/rules.ts';
import type { ActiveTask, Attempt, EndedTask, QueuedTask, Task, TaskRequest, Work } from './records/task.ts';
import type { Worker } from './records/worker.ts';
import { withWork } from './task.ts';

/** The failures that a stronger model may avoid. */
const ESCALATED: FailureCode[] = [
  'verification_failed',
  'no_reply',
  'max_turns_exceeded',
  'worker_failed',
  'model_error',
];

/** The tier that the failed task goes on in. A change of config in mid-task could make a cycle, so no tier is tried twice. */
export function nextTierOf({ rules, attempts = [] }: ActiveTask, { error }: Task): string | undefined {
  const isTried = attempts.some(({ tier }) => tier === rules.escalate_to);
  return error && ESCALATED.includes(error.code) && !isTried ? rules.escalate_to : undefined;
}

/** The limits that a task has under those rules. */
export function limitedBy(
  { max_turns, budget }: Rules,
  askedModelCalls: number | undefined,
): Pick<TaskRequest, 'askedModelCalls' | 'maxModelCalls' | 'budget'> {
  const most = Math.min(askedModelCalls ?? Infinity, max_turns ?? Infinity);
  return { askedModelCalls, maxModelCalls: Number.isFinite(most) ? most : undefined, budget };
}

/** Puts the failed task in the queue of its next worker. */
export function requeue(
  failed: EndedTask,
  left: Pick<Attempt, 'result' | 'changes'>,
  { id, name, tier, rules }: Worker,
): QueuedTask {
  const { error, work, end, warning, attempts = [], request } = failed;
  const attempt = {
    ...left,
    tier: failed.tier,
    workerId: failed.workerId,
    error,
    work,
    warning,
    endedAt: end.at,
    unsaved: end.unsaved,
  };
  return {
    ...failed,
    ...{ error: undefined, work: undefined, end: undefined, warning: undefined },
    phase: 'queued',
    session: name,
    workerId: id,
    tier,
    rules,
    request: { ...request, ...limitedBy(rules, request.askedModelCalls) },
    attempts: [...attempts, attempt as Attempt],
    steering: failed.steering && { ...failed.steering, seen: 0 },
  };
}

export const withAttempt = <T extends Task>(
  task: T,
  workerId: string,
  change: (attempt: Attempt) => Partial<Attempt>,
): T => ({
  ...task,
  attempts: task.attempts?.map((one) => (one.workerId === workerId ? { ...one, ...change(one) } : one)),
});

/** A worker's last model call may be charged after its task has gone on to another. */
export const workOf = (task: Task | undefined, workerId: string): Work | undefined =>
  task?.workerId === workerId ? task.work : task?.attempts?.find((one) => one.workerId === workerId)?.work;

export const withWorkOf = (task: Task, workerId: string, change: Partial<Work>): Task =>
  task.workerId === workerId
    ? withWork(task, change)
    : withAttempt(task, workerId, ({ work }) => ({ work: { ...work, ...change } }));

/** That of every attempt, oldest first. */
export const allWork = ({ attempts = [], work }: Task): Work[] => [
  ...attempts.map((one) => one.work),
  ...(work ? [work] : []),
];
