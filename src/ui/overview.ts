import type { Client } from '../client.ts';
import type { SessionView, TaskView } from '../core/views/schemas.ts';

const MOST_OPEN = 1000;
const PENDING_SHOWN = 5;

/** What every page of the app may need to know. */
export interface Overview extends Awaited<ReturnType<Client['tiers']>> {
  /** The tasks that are running, and then those that are queued. */
  open: TaskView[];
  pending: { tasks: TaskView[]; next?: string };
  sessions: SessionView[];
}

export async function readOverview(client: Client, options: { signal: AbortSignal }): Promise<Overview> {
  const [queued, running, pending, { sessions }, tiers] = await Promise.all([
    client.history({ status: 'queued', limit: MOST_OPEN }, options),
    client.history({ status: 'running', limit: MOST_OPEN }, options),
    client.history({ changes: 'pending', limit: PENDING_SHOWN }, options),
    client.workers({}, options),
    client.tiers({}, options),
  ]);
  // A task that began between the two reads is in both.
  const waiting = queued.tasks.filter(({ task_id }) => !running.tasks.some((task) => task.task_id === task_id));
  return { open: [...running.tasks, ...waiting], pending, sessions, ...tiers };
}

/** A child's permission also shows on every task above it, and counts only where it was asked. */
export const askingTasks = ({ open }: Overview): TaskView[] =>
  open.filter(({ question }) => question && !question.task_id);

/** An attached worker cannot be started by a delegation. */
export const startableTiers = ({ tiers }: Overview): Overview['tiers'] =>
  tiers.filter(({ host }) => host !== 'attached');
