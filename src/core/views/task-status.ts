import { questionsOf } from '../model/questions.ts';
import type { Task } from '../model/records/task.ts';

export const TASK_STATES = ['working', 'asking', 'checking', 'done', 'failed', 'cancelled'] as const;

/** What a person sees of a task at a glance, on its worker's tab. */
export interface TaskStatus {
  state: (typeof TASK_STATES)[number];
  title: string;
}

function stateOf(task: Task): TaskStatus['state'] {
  if (task.end) return task.phase;
  if (questionsOf(task).length > 0) return 'asking';
  return task.phase === 'validating' ? 'checking' : 'working';
}

export const statusOf = (task: Task): TaskStatus => ({
  state: stateOf(task),
  title: task.title?.replace(/\p{Cc}/gu, ' ').trim() || task.id,
});
