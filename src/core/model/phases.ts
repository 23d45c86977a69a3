import type { Phase, Task } from './records/task.ts';
import { isWorkOver, openChild } from './task.ts';

const PROGRESS = {
  queued: { outcome: 'queued', status: 'queued' },
  starting: { outcome: 'queued', status: 'queued' },
  delivering: { outcome: 'working', status: 'running' },
  running: { outcome: 'working', status: 'running' },
  validating: { outcome: 'working', status: 'running' },
  revising: { outcome: 'working', status: 'running' },
  waiting: { outcome: 'needs_input', status: 'running' },
  done: { outcome: 'replied', status: 'done' },
  failed: { outcome: 'failed', status: 'error' },
  cancelled: { outcome: 'cancelled', status: 'cancelled' },
} as const satisfies Record<Phase | 'waiting', object>;

type Progress = (typeof PROGRESS)[keyof typeof PROGRESS] & { phase: Phase | 'waiting' | `running:${string}` };

export function progressOf(task: Task): Progress {
  if (task.questions?.length) return { ...PROGRESS.waiting, phase: 'waiting' };
  const child = isWorkOver(task) ? undefined : openChild(task);
  return { ...PROGRESS[task.phase], phase: child ? `running:${child.tier}` : task.phase };
}
