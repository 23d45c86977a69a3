// The MCP Tasks extension, as one more view of the same tasks.
import type { CallToolResult } from '@modelcontextprotocol/server';
import { type DetailedTask, type Task, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { cancel } from '../../core/operations/cancel.ts';
import type { Call } from '../../core/operations/operation.ts';
import { readTask } from '../../core/operations/status.ts';
import { BridgeError } from '../../core/util/errors.ts';
import type { TaskView } from '../../core/views/schemas.ts';
import { isBrief, sayTask } from './brief.ts';
import { toolResult } from './tool.ts';

const POLL_MS = 1000;

/** A question completes an MCP task and its answer opens another, whose id adds that question's to the task's. */
const taskIdOf = (id: string): string => id.split('.')[0] as string;

const working = (task: TaskView, taskId: string): Task & { status: 'working' } => ({
  taskId,
  status: 'working',
  statusMessage: task.phase,
  createdAt: task.created_at,
  lastUpdatedAt: task.finished_at ?? task.created_at,
  // A task never expires before it has ended, and that may be any time.
  ttlMs: null,
  pollIntervalMs: POLL_MS,
});

/** The answer that leaves the client to follow a task. */
export const handOff = (task: TaskView, answered: unknown): CallToolResult =>
  ({
    resultType: 'task',
    ...working(task, answered ? `${task.task_id}.${answered}` : task.task_id),
  }) as unknown as CallToolResult;

async function detailed(call: Call, task: TaskView, id: string): Promise<DetailedTask> {
  if (task.saving || !(task.finished_at || task.question)) return working(task, id);
  // A task that failed is a call that worked: the lead reads the cause in the result, as it would from a plain call.
  return task.status === 'cancelled'
    ? { ...working(task, id), status: 'cancelled' }
    : {
        ...working(task, id),
        status: 'completed',
        result: isBrief(call) ? await sayTask(call, task) : toolResult(task),
      };
}

function unlessUnknown(error: unknown): undefined {
  if (!(error instanceof BridgeError) || !['unknown_task', 'invalid_request'].includes(error.code)) throw error;
}

export function tasksExtension(call: Call): TasksExtension {
  const pageBytes = isBrief(call) ? undefined : call.pageBytes;
  const on = (
    operation: typeof readTask | typeof cancel,
    id: string,
    skipMarkRead?: true,
  ): Promise<TaskView | undefined> =>
    operation.call({ ...call, pageBytes, skipMarkRead }, { task_id: taskIdOf(id) }).catch(unlessUnknown);
  return new TasksExtension({
    create: () => Promise.reject(new Error('A task is made by the tool that is called.')),
    get: (id) => on(readTask, id).then((task) => task && detailed(call, task, id)),
    // No task asks the client for input, so there is nothing to apply.
    update: async (id) => (await on(readTask, id, true)) !== undefined,
    cancel: async (id) => (await on(cancel, id, true)) !== undefined,
  });
}
