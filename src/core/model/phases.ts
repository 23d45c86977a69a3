import { questionsOf } from './questions.ts';
import type { Phase, Task } from './records/task.ts';
import { isAtWork, openChild } from './task.ts';

export const STATUSES = ['queued', 'running', 'done', 'error', 'cancelled'] as const;

interface PhaseInfo {
  status: (typeof STATUSES)[number];
  outcome: string;
  next: readonly Phase[];
}

/** Any task that has not ended can fail or be cancelled. */
const ABORTED = ['failed', 'cancelled'] as const;

const AFTER_DELIVERY = ['done', 'queued', ...ABORTED] as const;

/**
 * The task's state machine. An attached worker takes a task and confirms it in one commit, so it skips `delivering`. The
 * owner can reply in a worker's place, so `done` can follow any phase after the delivery. So can `queued`, for a task that
 * is escalated.
 */
export const PHASES = {
  queued: { status: 'queued', outcome: 'queued', next: ['starting', 'delivering', 'running', ...ABORTED] },
  starting: { status: 'queued', outcome: 'queued', next: ['delivering', 'running', ...ABORTED] },
  delivering: { status: 'running', outcome: 'working', next: ['running', ...AFTER_DELIVERY] },
  running: { status: 'running', outcome: 'working', next: ['validating', 'revising', ...AFTER_DELIVERY] },
  validating: { status: 'running', outcome: 'working', next: ['revising', ...AFTER_DELIVERY] },
  revising: { status: 'running', outcome: 'working', next: ['validating', ...AFTER_DELIVERY] },
  done: { status: 'done', outcome: 'replied', next: [] },
  failed: { status: 'error', outcome: 'failed', next: [] },
  cancelled: { status: 'cancelled', outcome: 'cancelled', next: [] },
} as const satisfies Record<Phase, PhaseInfo>;

/** Called for every task that is saved. A new task has no `before`. */
export function checkTransition(before: Task | undefined, after: Task): void {
  const [from, to] = [before?.phase, after.phase];
  const allowed: readonly Phase[] = from ? [from, ...PHASES[from].next] : ['queued'];
  const isRedelivery = before && from !== to && to === 'queued' && before.attempts?.length === after.attempts?.length;
  if (!allowed.includes(to) || isRedelivery) throw new Error(`A task cannot go from ${from ?? 'nothing'} to ${to}.`);
}

export interface ShownPhase {
  outcome: (typeof PHASES)[Phase]['outcome'] | 'needs_input';
  status: (typeof PHASES)[Phase]['status'];
  phase: Phase | 'waiting' | `running:${string}`;
}

/** Callers see two phases that are never stored: `waiting` during a question, and `running:<tier>` during a child task. */
export function shownPhaseOf(task: Task): ShownPhase {
  const { outcome, status } = PHASES[task.phase];
  if (questionsOf(task).length > 0) return { outcome: 'needs_input', status, phase: 'waiting' };
  const child = isAtWork(task) ? openChild(task) : undefined;
  return { outcome, status, phase: child ? `running:${child.tier}` : task.phase };
}
