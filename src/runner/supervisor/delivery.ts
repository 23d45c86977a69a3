import { tierNamed } from '../../core/config/lookup.ts';
import type { QueuedTask } from '../../core/model/records/task.ts';
import { isQueued, modelCallsLeft } from '../../core/model/task.ts';
import { awaitsPrompt, deliver, noteObstacle, promptAgain } from '../../core/model/turns.ts';
import { hasUpdates, markUpdatesRead } from '../../core/model/updates.ts';
import { currentTask, noteResumed, restartRun, type WorkerWithTask, withWorker } from '../../core/model/worker.ts';
import { fitsRun } from '../../core/policy/limits.ts';
import type { Core } from '../../core/ports/core.ts';
import type { Input, Obstacle } from '../../core/ports/host.ts';
import { describeUpdates } from '../../core/services/worker-updates.ts';
import { KEYS } from '../../core/state/keys.ts';
import { changeRun } from '../../core/state/registry.ts';
import type { Reader } from '../../core/state/transaction.ts';
import { messageFor } from '../../core/views/handover.ts';
import { holdsNews, type Prompt } from '../../core/views/prompts.ts';
import { folderIdOf } from './folder-id.ts';

/** An obstacle is shown only once it has been found this many times in a row, since screens lag. */
const SHOWN_AFTER = { lasting: 4, brief: 10 };

/** If the commit took longer than this, check again before sending: the process may have been paused. */
const FRESH_MS = 1000;

export interface Outbox {
  /** A prompt that has certainly not been sent, and that may have been committed. */
  unsent?: Prompt;
}

const obstacleOf = (input: Input): Promise<Obstacle | undefined> =>
  input.obstacle().catch((error: Error): Obstacle => ({ reason: error.message }));

async function send(core: Core, { worker }: WorkerWithTask, input: Input, outbox: Outbox): Promise<void> {
  const prompt = outbox.unsent;
  outbox.unsent = undefined;
  if (!prompt || worker.current !== prompt.taskId || worker.run?.prompt?.generation !== prompt.generation) return;
  await input
    .prompt(prompt)
    .catch((error) => core.log.warn({ task_id: prompt.taskId, err: error }, 'delivery in doubt'));
}

/** Puts the task's unread updates into the prompt. They count as read only if the prompt itself will hold their text. */
async function addNews(reader: Reader, pair: WorkerWithTask, prompt: Prompt, input: Input): Promise<WorkerWithTask> {
  const task = currentTask(pair);
  if (!task || !(pair.worker.run?.prompt?.isNews || hasUpdates(task))) return pair;
  prompt.news = await describeUpdates(reader, task);
  return input.carries && holdsNews(prompt, input.carries) ? markUpdatesRead(pair) : pair;
}

/** Restarts a run that must not take the task, because the config or the folder has changed since it was started. */
async function restartIfUnfit(
  { config }: Core,
  pair: WorkerWithTask,
  task: QueuedTask,
): Promise<WorkerWithTask | undefined> {
  const { run, tier, agent, cwd } = pair.worker;
  if (!run) return undefined;
  const current = tierNamed(config, tier);
  const isOutdated = run.outdated && current !== undefined;
  // A conversation stays with its sandbox and its agent.
  if (!fitsRun(task.rules, run) || (isOutdated && current.agent !== agent))
    return withWorker(restartRun(pair), { conversation: undefined });
  const hasMoved = run.folderId !== undefined && run.folderId !== (await folderIdOf(cwd));
  return isOutdated || hasMoved ? restartRun(pair) : undefined;
}

/** Sends a prompt whose commit was slow or unconfirmed, if the record still holds it. Returns true if it must wait. */
export async function sendCommitted(core: Core, pair: WorkerWithTask, input: Input, outbox: Outbox): Promise<boolean> {
  if (await obstacleOf(input)) return true;
  const { fence, store } = core;
  if (fence && (await store.get(fence.key)) !== fence.value) outbox.unsent = undefined;
  await send(core, pair, input, outbox);
  return false;
}

/**
 * Sends an idle worker its next task, an update or a nudge. Returns true if the prompt cannot be sent yet.
 * The prompt is committed before it is sent, and is never sent again, whatever comes of it.
 */
export async function offerPrompt(
  core: Core,
  name: string,
  runId: string,
  input: Input,
  refusals: number,
  outbox: Outbox,
): Promise<boolean> {
  const obstacle = await obstacleOf(input);
  if (obstacle) {
    if (refusals >= SHOWN_AFTER[obstacle.brief ? 'brief' : 'lasting']) {
      await changeRun(core, name, runId, (pair) => noteObstacle(pair, core.redact(obstacle.reason)));
    }
    return true;
  }

  const began = core.clock.now();
  const committed = await changeRun(core, name, runId, async (pair, ctx, tx) => {
    outbox.unsent = undefined;
    if (!awaitsPrompt(pair)) return pair;
    const generation = pair.worker.generation + 1;
    const open = currentTask(pair);
    if (open) {
      outbox.unsent = { taskId: open.id, generation, turnsLeft: modelCallsLeft(open) };
      return addNews(tx, promptAgain(pair, open, ctx), outbox.unsent, input);
    }
    const taskId = pair.worker.queue[0] as string;
    const [queued, message] = await Promise.all([tx.get(KEYS.task(taskId)), tx.get(KEYS.message(taskId))]);
    if (!isQueued(queued) || !message) throw new Error(`The queued task ${taskId} is missing from the store.`);
    const next = noteResumed(queued, pair.worker);
    const restarted = await restartIfUnfit(core, pair, next);
    if (restarted) return restarted;
    outbox.unsent = { taskId, generation, text: messageFor(next, message), turnsLeft: next.request.maxModelCalls };
    return addNews(tx, deliver(pair, next, ctx), outbox.unsent, input);
  });
  if (core.clock.now() - began > FRESH_MS) return true;
  if (committed) await send(core, committed, input, outbox);
  return false;
}
