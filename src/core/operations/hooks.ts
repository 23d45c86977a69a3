import { requireWorker } from '../auth.ts';
import { tierNamed } from '../config.ts';
import { type Desk, enterConversation } from '../desk.ts';
import { BridgeError } from '../errors.ts';
import { outputTopic } from '../events.ts';
import type { HookAnswer, HookDialect, HookEvent } from '../hosts.ts';
import { decidePermission } from '../permissions.ts';
import { briefOf, findLine, reminderOf } from '../prompts.ts';
import { KEYS } from '../records.ts';
import { changeRun, keepTurnEnd } from '../registry.ts';
import type { Moment } from '../task.ts';
import type { Tx } from '../transaction.ts';
import { becomeReady, openTurn, withdrawPrompt } from '../turns.ts';
import type { Call } from './operation.ts';

type Step = { desk: Desk; answer: HookAnswer };

const NONE: HookAnswer = { kind: 'none' };

export async function hook(call: Call, agent: string, dialect: HookDialect, payload: unknown): Promise<object> {
  const { core } = call;
  const { worker, runId, token } = requireWorker(call.caller);
  if (worker.agent !== agent) throw new BridgeError('forbidden', `This worker does not run ${agent}.`);
  const event = dialect.read(payload);
  if (event.kind === 'other') return dialect.write(NONE);
  if (event.kind === 'output') {
    const turn = worker.run?.turn;
    const isOfTheTask = turn?.ours && (turn.id === undefined || event.turnId === undefined || turn.id === event.turnId);
    if (worker.current && isOfTheTask) core.store.publish(outputTopic(worker.current), core.redact(event.text, token));
    return dialect.write(NONE);
  }
  if (event.kind === 'permission') {
    const verdict = decidePermission(tierNamed(core.config, worker.tier), event.request);
    if (!verdict.allow) core.log.info({ session: worker.name, kind: event.request.kind }, 'permission denied');
    return dialect.write({ kind: 'permission', ...verdict });
  }

  let answer = NONE;
  await changeRun(core, worker.name, runId, async (desk, at, tx) => {
    const step =
      event.kind === 'prompt' ? await onPrompt(tx, desk, event, dialect, at) : onTurnEnd(tx, desk, event, token);
    answer = step.answer;
    return step.desk;
  });
  return dialect.write(answer);
}

async function onPrompt(
  tx: Tx,
  before: Desk,
  event: HookEvent & { kind: 'prompt' },
  dialect: HookDialect,
  at: Moment,
): Promise<Step> {
  // A person's `/clear` gives the conversation a new id.
  const desk = enterConversation(before, event.conversation);
  const line = findLine(event.prompt);
  if (!line) return { desk: openTurn(desk, { id: event.turnId }, at), answer: NONE };

  const { taskId, generation, alone } = line;
  const expected = desk.worker.current === taskId && desk.worker.run?.prompt?.generation === generation;
  if (!expected || !alone) {
    const reason = alone
      ? 'bridged: this task line is out of date, so it was not sent.'
      : 'bridged: a task line got mixed with other text, so neither was sent. Delete the line to send your own text.';
    return { desk: withdrawPrompt(desk, generation, at), answer: { kind: 'block', reason } };
  }
  const message = desk.task?.phase === 'delivering' ? await tx.get(KEYS.message(taskId)) : undefined;
  const text = message ? briefOf(taskId, message.text, dialect.carries(message.text)) : reminderOf(taskId);
  return { desk: openTurn(desk, { id: event.turnId, generation }, at), answer: { kind: 'context', text } };
}

function onTurnEnd(tx: Tx, before: Desk, event: HookEvent & { kind: 'turn_ended' }, token: string): Step {
  const { desk, nudged } = keepTurnEnd(tx, before, event, token);
  return { desk, answer: nudged ? { kind: 'block', reason: reminderOf(nudged.id) } : NONE };
}

/** An agent in a terminal shows that it can take a task by listing its tools. */
export async function noteToolsListed({ core, caller }: Call): Promise<void> {
  if (caller.role !== 'worker' || caller.worker.run?.ready || caller.worker.host === 'headless') return;
  await changeRun(core, caller.worker.name, caller.runId, becomeReady);
}
