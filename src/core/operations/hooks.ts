import { permit } from '../asking.ts';
import { requireWorker } from '../auth.ts';
import { type Desk, enterConversation } from '../desk.ts';
import { BridgeError } from '../errors.ts';
import { outputTopic } from '../events.ts';
import type { HookAnswer, HookDialect, HookEvent } from '../hosts.ts';
import { newsOf } from '../news.ts';
import { bodyOf, findLine, reminderOf } from '../prompts.ts';
import { KEYS, type Note } from '../records.ts';
import { changeRun, keepTurnEnd } from '../registry.ts';
import { keepReport } from '../reports.ts';
import type { Moment } from '../task.ts';
import type { Tx } from '../transaction.ts';
import { becomeReady, countModelCall, noteWords, openTurn, withdrawPrompt } from '../turns.ts';
import { blocking, type Call } from './operation.ts';

type Step = { desk: Desk; answer: HookAnswer };

/** Under the 300 s after which `fetch` gives up. The hook then asks again. */
const HOLD_S = 240;
const NONE: HookAnswer = { kind: 'none' };

export async function hook(call: Call, agent: string, dialect: HookDialect, payload: unknown): Promise<object> {
  const { core } = call;
  const { worker, runId, token } = requireWorker(call.caller);
  if (worker.agent !== agent) throw new BridgeError('forbidden', `This worker does not run ${agent}.`);
  const event = dialect.read(payload);
  if (event.kind === 'other') return dialect.write(NONE);
  if (event.kind === 'output' || event.kind === 'tool') {
    const turn = worker.run?.turn;
    const isOfTheTask = turn?.ours && (turn.id === undefined || event.turnId === undefined || turn.id === event.turnId);
    if (worker.current && isOfTheTask) await onWork(call, worker.current, event);
    return dialect.write(NONE);
  }
  if (event.kind === 'permission') {
    const petition = { request: event.request, ms: HOLD_S * 1000, signal: call.signal, token };
    const verdict = await blocking(call, HOLD_S, () => permit(core, worker, petition));
    if (verdict?.allow === false)
      core.log.info({ session: worker.name, kind: event.request.kind }, 'permission denied');
    return dialect.write(verdict ? { kind: 'permission', ...verdict } : { kind: 'pending' });
  }
  if (event.kind === 'model_call') {
    const desk = await changeRun(core, worker.name, runId, countModelCall);
    return dialect.write(desk?.task?.error?.code === 'max_turns_exceeded' ? { kind: 'halt' } : NONE);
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

async function onWork(
  { core, caller }: Call,
  taskId: string,
  event: HookEvent & { kind: 'output' | 'tool' },
): Promise<void> {
  const { worker, runId, token } = requireWorker(caller);
  const note: Note =
    event.kind === 'tool'
      ? event.note
      : { kind: 'text', text: core.redact(event.text, token), continues: event.goesOn || undefined };
  if (note.kind === 'text') core.store.publish(outputTopic(taskId), note.text);
  await changeRun(core, worker.name, runId, async (desk, _, tx) => {
    await keepReport(tx, worker, { taskId, notes: [note] }, token);
    if (note.kind !== 'text' || desk.task?.id !== taskId) return desk;
    return noteWords(desk, (note.continues ? (desk.task.lastMessage ?? '') : '') + note.text);
  });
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
  const news = desk.task && desk.worker.run?.prompt?.isNews ? await newsOf(tx, desk.task) : undefined;
  const text = bodyOf({ taskId, text: message?.text, news }, dialect.carries);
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
