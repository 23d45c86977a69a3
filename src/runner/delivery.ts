import { currentTask } from '../core/desk.ts';
import type { Input, Obstacle } from '../core/hosts.ts';
import { newsOf } from '../core/news.ts';
import type { Core } from '../core/ports.ts';
import type { Prompt } from '../core/prompts.ts';
import { KEYS } from '../core/records.ts';
import { changeRun } from '../core/registry.ts';
import { awaitsPrompt, deliver, noteObstacle, wake } from '../core/turns.ts';

/** An obstacle is shown only once it has been found this many times in a row, since screens lag. */
const SHOWN_AFTER = { lasting: 4, brief: 10 };

/**
 * Gives an idle worker its next task, or news or a reminder of its current one. Gives back the obstacle if there was one.
 * The prompt is committed before it is sent, and is never sent again, whatever comes of it.
 */
export async function offerPrompt(
  core: Core,
  name: string,
  runId: string,
  input: Input,
  refusals: number,
): Promise<Obstacle | undefined> {
  const obstacle = await input.obstacle().catch((error: Error): Obstacle => ({ reason: error.message }));
  if (obstacle) {
    if (refusals >= SHOWN_AFTER[obstacle.brief ? 'brief' : 'lasting']) {
      await changeRun(core, name, runId, (desk) => noteObstacle(desk, obstacle.reason));
    }
    return obstacle;
  }

  let text: string | undefined;
  let news: string | undefined;
  let generation: number | undefined;
  const sent = await changeRun(core, name, runId, async (desk, at, tx) => {
    [text, news, generation] = [undefined, undefined, undefined];
    if (!awaitsPrompt(desk)) return desk;
    generation = desk.worker.generation + 1;
    const open = currentTask(desk);
    if (open?.news) news = await newsOf(tx, open);
    if (open) return wake(desk, open, at);
    const id = desk.worker.queue[0] as string;
    const [next, message] = [await tx.get(KEYS.task(id)), await tx.get(KEYS.message(id))];
    if (!next || !message) throw new Error(`The queued task ${id} is missing from the store.`);
    text = message.text;
    return deliver(desk, next, at);
  });
  const { current, run } = sent?.worker ?? {};
  if (!current || generation === undefined || run?.id !== runId || run.prompt?.generation !== generation)
    return undefined;

  const { maxTurns, turns = 0 } = sent?.task ?? {};
  const prompt: Prompt = { taskId: current, generation, text, news, turnsLeft: maxTurns && maxTurns - turns };
  await input.prompt(prompt).catch((error) => core.log.warn({ task_id: current, err: error }, 'delivery in doubt'));
  return undefined;
}
