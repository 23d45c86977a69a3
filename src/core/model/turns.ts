// A turn is a prompt and all that the agent does in answer to it. These transitions begin and end one.

import { truncate } from '../util/text.ts';
import { faultFailure } from './answers.ts';
import { ownQuestions, withoutQuestions } from './questions.ts';
import type { ActiveTask, EndedTask, FinalState, QueuedTask, Reply, Task } from './records/task.ts';
import {
  activate,
  failure,
  finalStateOf,
  isOnHold,
  modelCallsLeft,
  type TransitionContext,
  withProgress,
  withWork,
} from './task.ts';
import { hasNewUpdates, hasUpdates, markUpdatesSent } from './updates.ts';
import { endOrReview } from './verification.ts';
import {
  abortTask,
  countMessage,
  currentTask,
  endTask,
  isInTurn,
  type WorkerWithTask,
  withRun,
  withWorker,
} from './worker.ts';

const MAX_NUDGES = 2;

const MAX_SAID_CHARS = 10_000;

/** One for a turn that had no reply, and one for each of its reminders. */
const LATEST_MESSAGES_KEPT = 1 + MAX_NUDGES;

const IDLE = { prompt: undefined, turn: undefined, interruptedAt: undefined, repliedAt: undefined };

/** True when the worker is between turns, and there is a task, an update or a reminder to send it. */
export function awaitsPrompt(pair: WorkerWithTask): boolean {
  const { run, queue, unsaved } = pair.worker;
  const task = currentTask(pair);
  if (!run?.ready || isInTurn(run) || unsaved) return false;
  return task ? hasUpdates(task) || !isOnHold(task) : queue.length > 0;
}

export function becomeReady(pair: WorkerWithTask): WorkerWithTask {
  return !pair.worker.run || pair.worker.run.ready ? pair : withRun(pair, { ready: true });
}

export function noteObstacle(pair: WorkerWithTask, obstacle: string | undefined): WorkerWithTask {
  return pair.worker.run?.obstacle === obstacle ? pair : withRun(pair, { obstacle });
}

function sendPrompt(pair: WorkerWithTask, ctx: TransitionContext, isNews?: true): WorkerWithTask {
  const generation = pair.worker.generation + 1;
  const sent = withRun(pair, { prompt: { generation, sentAt: ctx.now, isNews }, obstacle: undefined });
  return withWorker(sent, { generation, starts: 0 });
}

/** `next` is the task at the head of the queue. */
export function deliver(pair: WorkerWithTask, next: QueuedTask, ctx: TransitionContext): WorkerWithTask {
  const noted = withRun(pair, { lastTask: next.id });
  const taken = withWorker(countMessage(noted), { current: next.id, queue: pair.worker.queue.slice(1) });
  const warning = pair.worker.worktree?.warning ?? next.warning;
  const task = activate({ ...next, warning }, pair.worker.run?.provider, ctx.now);
  return sendPrompt({ ...taken, task }, ctx);
}

const countNudge = (pair: WorkerWithTask, task: ActiveTask): WorkerWithTask => ({
  ...pair,
  task: withProgress(task, { nudges: task.progress.nudges + 1 }),
});

const hasNudgesLeft = (task: ActiveTask): boolean => task.progress.nudges < MAX_NUDGES;

/** A worker may give its whole answer as text, and then meet each reminder with a remark, which must not replace that. */
function withTurnMessage(task: ActiveTask, message: string | undefined): ActiveTask {
  if (!message?.trim()) return task;
  const [first = message, ...later] = new Set([...(task.progress.turnMessages ?? []), message]);
  return withProgress(task, { turnMessages: [first, ...later.slice(-LATEST_MESSAGES_KEPT)], lastMessage: undefined });
}

const allSaid = ({ progress: { turnMessages = [], lastMessage } }: ActiveTask): string =>
  [...new Set([...turnMessages, lastMessage])].filter(Boolean).join('\n\n');

function noReply(task: ActiveTask): FinalState {
  const { fault } = task.progress;
  if (fault) return faultFailure(fault);
  const message = `The worker ended its turn without calling bridge_reply, and ${MAX_NUDGES} reminders did not help.`;
  const said = allSaid(task);
  return failure('no_reply', said ? `${message} It said: ${truncate(said, 500)}` : message, said);
}

function outOfModelCalls(task: ActiveTask): FinalState {
  const message = `The worker used its ${task.request.maxModelCalls ?? 'allowed'} turns without finishing.`;
  return failure('max_turns_exceeded', message, allSaid(task));
}

/** Prompts a worker that is idle in the middle of its task: with its updates, or else with a reminder. */
export function promptAgain(pair: WorkerWithTask, task: ActiveTask, ctx: TransitionContext): WorkerWithTask {
  if (modelCallsLeft(task) === 0) return endTask(pair, outOfModelCalls(task), ctx);
  if (hasNewUpdates(task)) return sendPrompt({ ...pair, task: markUpdatesSent(task) }, ctx, true);
  if (!hasNudgesLeft(task)) return endTask(pair, noReply(task), ctx);
  return sendPrompt(countNudge(pair, task), ctx, hasUpdates(task) || undefined);
}

const addModelCalls = (task: ActiveTask, count: number): ActiveTask =>
  withProgress(task, { modelCalls: task.progress.modelCalls + count });

/** The model has called tools, and is about to be called again. */
export function countModelCall(pair: WorkerWithTask, ctx: TransitionContext): WorkerWithTask {
  const before = currentTask(pair);
  if (!before || !pair.worker.run?.turn?.ours) return pair;
  const task = addModelCalls(before, 1);
  return modelCallsLeft(task) === 0 && !task.review
    ? abortTask({ ...pair, task }, outOfModelCalls(task), ctx)
    : { ...pair, task };
}

/** Keeps what the worker says in the middle of a turn, in case `max_turns` ends the task there. */
export function noteLastMessage(pair: WorkerWithTask, text: string): WorkerWithTask {
  const task = currentTask(pair);
  if (task?.request.maxModelCalls === undefined) return pair;
  return { ...pair, task: withProgress(task, { lastMessage: truncate(text, MAX_SAID_CHARS) }) };
}

/** The agent began a turn. `generation` is that of our prompt, and is absent if somebody else prompted the agent. */
export function openTurn(
  pair: WorkerWithTask,
  { id, generation }: { id?: string; generation?: number },
  ctx: TransitionContext,
): WorkerWithTask {
  const { run, conversation } = pair.worker;
  if (!run) return pair;
  const spoken = withWorker(pair, { conversation: conversation && { ...conversation, resumable: true } });
  if (generation === undefined) {
    if (run.turn && run.turn.id === id) return pair;
    return withRun(spoken, { turn: { id, ours: false, since: ctx.now }, obstacle: undefined });
  }
  if (run.prompt?.generation !== generation) return pair;
  const task = currentTask(pair);
  const opened = withRun(spoken, { prompt: undefined, turn: { id, ours: true, since: ctx.now } });
  return task?.phase === 'delivering' ? { ...opened, task: { ...task, phase: 'running' } } : opened;
}

/** The worker showed that it knows of its task, so the prompt arrived even if no signal said so. */
export function confirmDelivery(pair: WorkerWithTask, ctx: TransitionContext): WorkerWithTask {
  const { run, generation } = pair.worker;
  if (!run?.prompt || currentTask(pair)?.phase !== 'delivering') return pair;
  return openTurn(pair, { id: run.turn?.id, generation }, ctx);
}

/** A hook blocked our prompt of that generation, so no turn follows it. */
export function withdrawPrompt(pair: WorkerWithTask, generation: number, ctx: TransitionContext): WorkerWithTask {
  const { run } = pair.worker;
  if (run?.prompt?.generation !== generation) return pair;
  const withdrawn = withRun(pair, run.turn ? { prompt: undefined } : IDLE);
  if (currentTask(pair)?.phase !== 'delivering') return withdrawn;
  const message = "Somebody typed into the worker's terminal as the task arrived, so it was held back. Send it again.";
  return endTask(withdrawn, failure('delivery_unconfirmed', message), ctx);
}

const withReply = (pair: WorkerWithTask): WorkerWithTask => ({
  ...countMessage(pair),
  task: pair.task && withWork(pair.task, { hasReply: true }),
});

export function acceptReply(pair: WorkerWithTask, reply: Reply, ctx: TransitionContext): WorkerWithTask {
  const replied = withReply(endOrReview(pair, reply, ctx));
  const { run } = replied.worker;
  if (run?.idleOnReply) return withRun(replied, IDLE);
  return run?.turn ? withRun(replied, { repliedAt: ctx.now }) : replied;
}

/** The owner replied in the worker's place, which skips the check. The worker may still be at work, so it is interrupted. */
export const acceptOwnerReply = (pair: WorkerWithTask, reply: Reply, ctx: TransitionContext): WorkerWithTask =>
  withReply(abortTask({ ...pair, isDecided: true }, finalStateOf(reply), ctx));

/** For a program that is idle once it has replied, a late reply to its last task also ends the turn. */
export function noteLateReply(pair: WorkerWithTask, task: EndedTask): WorkerWithTask {
  const { run, current } = pair.worker;
  const since = run?.turn?.since ?? run?.prompt?.sentAt;
  const isOfThisTurn = since !== undefined && since <= task.end.at;
  return run?.idleOnReply && !current && isOfThisTurn ? withRun(pair, IDLE) : pair;
}

export interface TurnEnd {
  id?: string;
  lastMessage?: string;
  error?: string;
  /** The agent is waiting for permission to stop, so a nudge needs no new prompt. */
  canContinue?: boolean;
  /** The model calls of this turn that have not been counted yet. */
  modelCalls?: number;
  /** The agent stopped at its limit on model calls. */
  outOfTurns?: boolean;
}

export interface TurnOutcome {
  pair: WorkerWithTask;
  nudged?: Task;
  /** The last message, where the tier takes that as the reply. */
  reply?: Reply;
}

export function endTurn(pair: WorkerWithTask, end: TurnEnd, ctx: TransitionContext): TurnOutcome {
  const { run } = pair.worker;
  const turn = run?.turn;
  if (!run || !turn || (turn.id !== undefined && end.id !== undefined && turn.id !== end.id)) return { pair };
  if (run.prompt) return { pair: withRun(pair, { turn: undefined }) };

  const idle = withRun(pair, IDLE);
  const open = currentTask(pair);
  if (!open) return { pair: idle };
  // No tool call outlasts its turn, so neither does a request for permission to make one.
  const permissions = ownQuestions(open, 'permission').map(({ id }) => id);
  const counted = addModelCalls(withoutQuestions(open, permissions, ctx.now), end.modelCalls ?? 0);
  const task = withTurnMessage(counted, end.lastMessage);
  const resting = { ...idle, task };
  // The worker has replied in this turn, so how the turn ended does not affect the task.
  if (task.review || (run.repliedAt !== undefined && hasUpdates(task))) return { pair: resting };
  const { fault } = task.progress;
  // An agent may give up its turn over a bad answer, and then do better: Codex compacts only at its next prompt.
  if (end.error !== undefined && !(fault && hasNudgesLeft(task))) {
    const failed = fault
      ? faultFailure(fault, end.error)
      : failure('model_error', end.error, task.progress.turnMessages?.join('\n\n'));
    return { pair: endTask(resting, failed, ctx) };
  }
  if (end.outOfTurns) return { pair: endTask(resting, outOfModelCalls(task), ctx) };
  if (hasUpdates(task) || isOnHold(task)) return { pair: resting };
  if (turn.ours && !fault && end.lastMessage?.trim() && task.rules.reply === 'final_message') {
    const reply: Reply = { result: end.lastMessage, status: 'done' };
    return { pair: acceptReply(resting, reply, ctx), reply };
  }
  if (modelCallsLeft(task) === 0) return { pair: endTask(resting, outOfModelCalls(task), ctx) };
  if (!hasNudgesLeft(task)) return { pair: endTask(resting, noReply(task), ctx) };
  return end.canContinue ? { pair: countNudge(pair, task), nudged: task } : { pair: resting };
}

/** Polling has found the agent idle since that time. This is the only signal that an interrupted turn has ended. */
export function observeIdle(pair: WorkerWithTask, since: number, ctx: TransitionContext): WorkerWithTask {
  const { run } = pair.worker;
  if (run?.interruptedAt !== undefined && run.interruptedAt < since) return withRun(pair, IDLE);
  return run?.turn && run.turn.since < since ? endTurn(pair, {}, ctx).pair : pair;
}

/** A reply may have been rejected while the daemon was down, so the task gets at least one more nudge. */
export function allowAnotherNudge(pair: WorkerWithTask): WorkerWithTask {
  const task = currentTask(pair);
  return task && !hasNudgesLeft(task) ? { ...pair, task: withProgress(task, { nudges: MAX_NUDGES - 1 }) } : pair;
}
