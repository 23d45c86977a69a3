import type { Note } from '../model/records/activity.ts';
import type { TransitionContext } from '../model/task.ts';
import { becomeReady, countModelCall, noteLastMessage, openTurn, withdrawPrompt } from '../model/turns.ts';
import { dueMessages, hasUpdates, markUpdatesRead } from '../model/updates.ts';
import { enterConversation, type WorkerWithTask } from '../model/worker.ts';
import { requireWorker } from '../policy/access.ts';
import { findDenial, pathsToLookUp } from '../policy/permissions.ts';
import type { HookAnswer, HookDialect, HookEvent } from '../ports/hooks.ts';
import { readMessage } from '../services/messages.ts';
import { hasTaskAtWork, permit, rulesInForce, TASK_IS_OVER } from '../services/permissions.ts';
import { describeUpdates } from '../services/worker-updates.ts';
import { outputTopic } from '../state/events.ts';
import { changeRun } from '../state/registry.ts';
import { saveReport, saveTurnEnd } from '../state/reports.ts';
import type { Tx } from '../state/transaction.ts';
import { BridgeError } from '../util/errors.ts';
import { bodyOf, findLine, holdsNews, newsOf, reminderOf } from '../views/prompts.ts';
import { blocking, type Call } from './operation.ts';

type Step = { pair: WorkerWithTask; answer: HookAnswer };

/** Under the 300 s after which `fetch` gives up. The hook then asks again. */
const PERMISSION_WAIT_S = 240;
const NONE: HookAnswer = { kind: 'none' };

export async function hook(call: Call, agent: string, dialect: HookDialect, payload: unknown): Promise<object> {
  const { core } = call;
  const { worker, runId, token } = requireWorker(call.caller);
  if (worker.agent !== agent) throw new BridgeError('forbidden', `This worker does not run ${agent}.`);
  const event = dialect.read(payload);
  if (event.kind === 'other') return dialect.write(NONE);
  if (event.canLookUp && 'request' in event && event.request) {
    const lookUp = pathsToLookUp(await rulesInForce(core, worker), event.request, worker);
    if (lookUp.length > 0) return { lookUp };
  }
  if (event.kind === 'output' || event.kind === 'tool') {
    const request = event.kind === 'tool' && event.request;
    const denied = request && findDenial(await rulesInForce(core, worker), request, worker);
    const turn = worker.run?.turn;
    const isOfTheTask = turn?.ours && (turn.id === undefined || event.turnId === undefined || turn.id === event.turnId);
    if (turn?.ours && event.kind === 'tool' && event.note.kind === 'edit' && !(await hasTaskAtWork(core, worker)))
      return dialect.write({ kind: 'block', reason: TASK_IS_OVER.reason });
    // A headless agent reports its tool calls over ACP.
    const isReportedElsewhere = event.kind === 'tool' && worker.host === 'headless';
    if (worker.current && isOfTheTask && !isReportedElsewhere) await onWork(call, worker.current, event);
    return dialect.write(denied ? { kind: 'block', reason: denied.reason } : NONE);
  }
  if (event.kind === 'permission') {
    const permissionCall = { request: event.request, ms: PERMISSION_WAIT_S * 1000, signal: call.signal, token };
    const verdict = await blocking(call, PERMISSION_WAIT_S, () => permit(core, worker, permissionCall));
    if (verdict?.allow === false)
      core.log.info({ session: worker.name, kind: event.request.kind }, 'permission denied');
    return dialect.write(verdict ? { kind: 'permission', ...verdict } : { kind: 'pending' });
  }

  let answer = NONE;
  await changeRun(core, worker.name, runId, async (pair, ctx, tx) => {
    const step =
      event.kind === 'prompt'
        ? await onPrompt(tx, pair, event, dialect, ctx)
        : event.kind === 'turn_ended'
          ? onTurnEnd(tx, pair, event, token)
          : await afterTools(call, tx, pair, event, dialect, ctx);
    answer = step.answer;
    return step.pair;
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
  await changeRun(core, worker.name, runId, async (pair, _, tx) => {
    await saveReport(tx, worker, { taskId, notes: [note] }, token);
    if (note.kind !== 'text' || pair.task?.id !== taskId) return pair;
    const earlier = (note.continues && pair.task.progress?.lastMessage) || '';
    return noteLastMessage(pair, core.redact(earlier + note.text, token));
  });
}

async function onPrompt(
  tx: Tx,
  before: WorkerWithTask,
  event: HookEvent & { kind: 'prompt' },
  dialect: HookDialect,
  ctx: TransitionContext,
): Promise<Step> {
  // A person's `/clear` gives the conversation a new id.
  const pair = enterConversation(before, event.conversation);
  const line = findLine(event.prompt);
  if (!line) return { pair: openTurn(pair, { id: event.turnId }, ctx), answer: NONE };

  const { taskId, generation, alone } = line;
  const expected = pair.worker.current === taskId && pair.worker.run?.prompt?.generation === generation;
  if (!expected || !alone) {
    const reason = alone
      ? 'bridged: this task line is out of date, so it was not sent.'
      : 'bridged: a task line got mixed with other text, so neither was sent. Delete the line to send your own text.';
    return { pair: withdrawPrompt(pair, generation, ctx), answer: { kind: 'block', reason } };
  }
  const message = pair.task?.phase === 'delivering' ? await readMessage(tx, pair.task) : undefined;
  const hasNews = pair.worker.run?.prompt?.isNews || hasUpdates(pair.task);
  const news = pair.task && hasNews ? await describeUpdates(tx, pair.task) : undefined;
  const text = bodyOf({ taskId, text: message, news }, dialect.carries);
  const told = holdsNews({ text: message, news }, dialect.carries) ? markUpdatesRead(pair) : pair;
  return { pair: openTurn(told, { id: event.turnId, generation }, ctx), answer: { kind: 'context', text } };
}

/** Counts a model call, and gives the worker the messages that were added to its task. */
async function afterTools(
  { signal }: Call,
  tx: Tx,
  before: WorkerWithTask,
  event: HookEvent & { kind: 'model_call' | 'tool_ended' },
  dialect: HookDialect,
  ctx: TransitionContext,
): Promise<Step> {
  const pair = event.kind === 'model_call' ? countModelCall(before, ctx) : before;
  const { task } = pair;
  const { turn, interruptedAt } = pair.worker.run ?? {};
  if (interruptedAt !== undefined) return { pair, answer: event.kind === 'model_call' ? { kind: 'halt' } : NONE };
  const messages = dueMessages(task);
  const takesNews = (event.kind === 'tool_ended' || event.takesNews) && turn?.ours && !signal?.aborted;
  if (!task || messages.length === 0 || !takesNews) return { pair, answer: NONE };
  const text = newsOf(task.id, await describeUpdates(tx, task, messages));
  return dialect.carries(text)
    ? { pair: markUpdatesRead(pair, messages), answer: { kind: 'news', text } }
    : { pair, answer: { kind: 'news', text: newsOf(task.id, undefined) } };
}

function onTurnEnd(tx: Tx, before: WorkerWithTask, event: HookEvent & { kind: 'turn_ended' }, token: string): Step {
  const { pair, nudged } = saveTurnEnd(tx, before, event, token);
  return { pair, answer: nudged ? { kind: 'block', reason: reminderOf(nudged.id) } : NONE };
}

/** An agent in a terminal shows that it can take a task by listing its tools. */
export async function noteToolsListed({ core, caller }: Call): Promise<void> {
  if (caller.role !== 'worker' || caller.worker.run?.ready || caller.worker.host === 'headless') return;
  await changeRun(core, caller.worker.name, caller.runId, becomeReady);
}
