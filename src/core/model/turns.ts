import { tierNamed } from '../config/lookup.ts';
import { truncate } from '../util/text.ts';
import { isOwnPermission, withoutQuestions } from './questions.ts';
import type { FinalState, Reply, Task } from './records/task.ts';
import { failure, finalStateOf, isOnHold, isOutOfTurns, markUpdatesSent, type TransitionContext } from './task.ts';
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

const IDLE = { prompt: undefined, turn: undefined, interruptedAt: undefined, repliedAt: undefined };

/** True when the worker is between turns and has a task to be given, news to be told, or a task to be reminded of. */
export function awaitsPrompt(pair: WorkerWithTask): boolean {
  const { run, queue, unsaved } = pair.worker;
  const task = currentTask(pair);
  if (!run?.ready || isInTurn(run) || unsaved) return false;
  return task ? task.news !== undefined || !isOnHold(task) : queue.length > 0;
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
export function deliver(pair: WorkerWithTask, next: Task, ctx: TransitionContext): WorkerWithTask {
  const taken = withWorker(countMessage(pair), { current: next.id, queue: pair.worker.queue.slice(1) });
  const warning = pair.worker.worktree?.warning ?? next.warning;
  const { provider } = pair.worker.run ?? {};
  return sendPrompt({ ...taken, task: { ...next, phase: 'delivering', deliveredAt: ctx.now, warning, provider } }, ctx);
}

const countNudge = (pair: WorkerWithTask, task: Task): WorkerWithTask => ({
  ...pair,
  task: { ...task, nudges: task.nudges + 1 },
});

function failUnanswered(pair: WorkerWithTask, { lastMessage }: Task, ctx: TransitionContext): WorkerWithTask {
  const message = `The worker ended its turn without calling bridge_reply, and ${MAX_NUDGES} reminders did not help.`;
  const quote = lastMessage ? ` It said: ${truncate(lastMessage, 500)}` : '';
  return endTask(pair, failure('no_reply', message + quote, lastMessage), ctx);
}

const outOfTurns = ({ maxTurns, lastMessage }: Task): FinalState =>
  failure('max_turns_exceeded', `The worker used its ${maxTurns ?? 'allowed'} turns without finishing.`, lastMessage);

/** Prompts a worker that is idle in the middle of its task: with its news, or else with a reminder. */
export function promptAgain(pair: WorkerWithTask, task: Task, ctx: TransitionContext): WorkerWithTask {
  if (isOutOfTurns(task)) return endTask(pair, outOfTurns(task), ctx);
  if (task.news) return sendPrompt({ ...pair, task: markUpdatesSent(task) }, ctx, true);
  return task.nudges < MAX_NUDGES ? sendPrompt(countNudge(pair, task), ctx) : failUnanswered(pair, task, ctx);
}

const addTurns = (task: Task, turns: number): Task => ({ ...task, turns: (task.turns ?? 0) + turns });

/** The model has called tools, and is about to be called again. */
export function countModelCall(pair: WorkerWithTask, ctx: TransitionContext): WorkerWithTask {
  const task = currentTask(pair);
  if (!task || !pair.worker.run?.turn?.ours) return pair;
  const counted = { ...pair, task: addTurns(task, 1) };
  return isOutOfTurns(counted.task) && !task.review ? abortTask(counted, outOfTurns(task), ctx) : counted;
}

/** Keeps what the worker says in the middle of a turn, for a task that may be cut off there. */
export function noteLastMessage(pair: WorkerWithTask, text: string): WorkerWithTask {
  const task = currentTask(pair);
  return task?.maxTurns === undefined
    ? pair
    : { ...pair, task: { ...task, lastMessage: truncate(text, MAX_SAID_CHARS) } };
}

/** The agent began a turn: on our prompt of that generation, or with none, on somebody else's. */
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

/** Our prompt of that generation was kept from the model, so no turn follows it. */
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
  task: pair.task && { ...pair.task, hasReply: true },
});

export function acceptReply(pair: WorkerWithTask, reply: Reply, ctx: TransitionContext): WorkerWithTask {
  const replied = withReply(endOrReview(pair, reply, ctx));
  const { run } = replied.worker;
  if (run?.idleOnReply) return withRun(replied, IDLE);
  return run?.turn ? withRun(replied, { repliedAt: ctx.now }) : replied;
}

/** The owner replied in the worker's place. That says nothing of the worker, which is still at a task that is over. */
export const acceptOwnerReply = (pair: WorkerWithTask, reply: Reply, ctx: TransitionContext): WorkerWithTask =>
  withReply(abortTask(pair, finalStateOf(reply), ctx));

/** For a program that is idle once it has replied, a late reply to its last task also ends the turn. */
export function noteLateReply(pair: WorkerWithTask, task: Task): WorkerWithTask {
  const { run, current } = pair.worker;
  const since = run?.turn?.since ?? run?.prompt?.sentAt;
  const isOfThisTurn = since !== undefined && since <= (task.finishedAt ?? 0);
  return run?.idleOnReply && !current && isOfThisTurn ? withRun(pair, IDLE) : pair;
}

export interface TurnEnd {
  id?: string;
  lastMessage?: string;
  error?: string;
  /** The agent is waiting to hear whether it may stop, so a nudge needs no new prompt. */
  canContinue?: boolean;
  /** The model calls of this turn that have not been counted yet. */
  modelCalls?: number;
  /** The agent stopped at a limit on them. */
  outOfTurns?: boolean;
}

export interface TurnOutcome {
  pair: WorkerWithTask;
  nudged?: Task;
  /** The last message, where the tier takes that as the reply. */
  reply?: Reply;
}

export function endTurn(pair: WorkerWithTask, end: TurnEnd, ctx: TransitionContext): TurnOutcome {
  const { run, tier } = pair.worker;
  const turn = run?.turn;
  if (!run || !turn || (turn.id !== undefined && end.id !== undefined && turn.id !== end.id)) return { pair };
  if (run.prompt) return { pair: withRun(pair, { turn: undefined }) };

  const idle = withRun(pair, IDLE);
  const open = currentTask(pair);
  if (!open) return { pair: idle };
  // No tool call outlasts its turn, so neither does a request for its permission.
  const counted = addTurns(
    withoutQuestions(open, (question) => isOwnPermission(open, question), ctx.now),
    end.modelCalls ?? 0,
  );
  const task = { ...counted, lastMessage: end.lastMessage || counted.lastMessage };
  const resting = { ...idle, task };
  // What follows a reply, an error included, says nothing of the task.
  if (task.review || (run.repliedAt !== undefined && task.news)) return { pair: resting };
  if (end.error !== undefined) return { pair: endTask(resting, failure('model_error', end.error), ctx) };
  if (end.outOfTurns) return { pair: endTask(resting, outOfTurns(task), ctx) };
  if (task.news || isOnHold(task)) return { pair: resting };
  if (turn.ours && end.lastMessage && tierNamed(ctx.config, tier)?.reply === 'final_message') {
    const reply: Reply = { result: end.lastMessage, status: 'done' };
    return { pair: acceptReply(resting, reply, ctx), reply };
  }
  if (isOutOfTurns(task)) return { pair: endTask(resting, outOfTurns(task), ctx) };
  if (task.nudges >= MAX_NUDGES) return { pair: failUnanswered(resting, task, ctx) };
  return end.canContinue ? { pair: countNudge(pair, task), nudged: task } : { pair: resting };
}

/** A poll found the agent idle ever since that time. An interrupted turn ends with no other signal. */
export function observeIdle(pair: WorkerWithTask, since: number, ctx: TransitionContext): WorkerWithTask {
  const { run } = pair.worker;
  if (run?.interruptedAt !== undefined && run.interruptedAt < since) return withRun(pair, IDLE);
  return run?.turn && run.turn.since < since ? endTurn(pair, {}, ctx).pair : pair;
}

/** A reply may have been turned away while the daemon was down, so the task gets at least one more nudge. */
export function allowAnotherNudge(pair: WorkerWithTask): WorkerWithTask {
  const task = currentTask(pair);
  return task && task.nudges >= MAX_NUDGES ? { ...pair, task: { ...task, nudges: MAX_NUDGES - 1 } } : pair;
}
