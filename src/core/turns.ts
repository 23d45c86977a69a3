import { tierNamed } from './config.ts';
import { abortTask, countMessage, currentTask, type Desk, endTask, isInTurn, withRun, withWorker } from './desk.ts';
import { isOwnPermission, withoutQuestions } from './questions.ts';
import type { Ending, Reply, Task } from './records.ts';
import { endOrReview } from './review.ts';
import { endingOf, failure, isOnHold, isOutOfTurns, type Moment, markTold } from './task.ts';
import { shortened } from './text.ts';

const MAX_NUDGES = 2;

const MAX_SAID_CHARS = 10_000;

const IDLE = { prompt: undefined, turn: undefined, interruptedAt: undefined, repliedAt: undefined };

/** True when the worker is between turns and has a task to be given, news to be told, or a task to be reminded of. */
export function awaitsPrompt(desk: Desk): boolean {
  const { run, queue, unsaved } = desk.worker;
  const task = currentTask(desk);
  if (!run?.ready || isInTurn(run) || unsaved) return false;
  return task ? task.news !== undefined || !isOnHold(task) : queue.length > 0;
}

export function becomeReady(desk: Desk): Desk {
  return !desk.worker.run || desk.worker.run.ready ? desk : withRun(desk, { ready: true });
}

export function noteObstacle(desk: Desk, obstacle: string | undefined): Desk {
  return desk.worker.run?.obstacle === obstacle ? desk : withRun(desk, { obstacle });
}

function sendPrompt(desk: Desk, at: Moment, isNews?: true): Desk {
  const generation = desk.worker.generation + 1;
  const sent = withRun(desk, { prompt: { generation, sentAt: at.now, isNews }, obstacle: undefined });
  return withWorker(sent, { generation, starts: 0 });
}

/** `next` is the task at the head of the queue. */
export function deliver(desk: Desk, next: Task, at: Moment): Desk {
  const taken = withWorker(countMessage(desk), { current: next.id, queue: desk.worker.queue.slice(1) });
  const warning = desk.worker.worktree?.warning ?? next.warning;
  const { provider } = desk.worker.run ?? {};
  return sendPrompt({ ...taken, task: { ...next, phase: 'delivering', deliveredAt: at.now, warning, provider } }, at);
}

const countNudge = (desk: Desk, task: Task): Desk => ({ ...desk, task: { ...task, nudges: task.nudges + 1 } });

function failUnanswered(desk: Desk, { lastMessage }: Task, at: Moment): Desk {
  const message = `The worker ended its turn without calling bridge_reply, and ${MAX_NUDGES} reminders did not help.`;
  const quote = lastMessage ? ` It said: ${shortened(lastMessage, 500)}` : '';
  return endTask(desk, failure('no_reply', message + quote, lastMessage), at);
}

const outOfTurns = ({ maxTurns, lastMessage }: Task): Ending =>
  failure('max_turns_exceeded', `The worker used its ${maxTurns ?? 'allowed'} turns without finishing.`, lastMessage);

/** Prompts a worker that is idle in the middle of its task: with its news, or else with a reminder. */
export function wake(desk: Desk, task: Task, at: Moment): Desk {
  if (isOutOfTurns(task)) return endTask(desk, outOfTurns(task), at);
  if (task.news) return sendPrompt({ ...desk, task: markTold(task) }, at, true);
  return task.nudges < MAX_NUDGES ? sendPrompt(countNudge(desk, task), at) : failUnanswered(desk, task, at);
}

const addTurns = (task: Task, turns: number): Task => ({ ...task, turns: (task.turns ?? 0) + turns });

/** The model has called tools, and is about to be called again. */
export function countModelCall(desk: Desk, at: Moment): Desk {
  const task = currentTask(desk);
  if (!task || !desk.worker.run?.turn?.ours) return desk;
  const counted = { ...desk, task: addTurns(task, 1) };
  return isOutOfTurns(counted.task) && !task.review ? abortTask(counted, outOfTurns(task), at) : counted;
}

/** Keeps what the worker says in the middle of a turn, for a task that may be cut off there. */
export function noteWords(desk: Desk, text: string): Desk {
  const task = currentTask(desk);
  return task?.maxTurns === undefined
    ? desk
    : { ...desk, task: { ...task, lastMessage: shortened(text, MAX_SAID_CHARS) } };
}

/** The agent began a turn: on our prompt of that generation, or with none, on somebody else's. */
export function openTurn(desk: Desk, { id, generation }: { id?: string; generation?: number }, at: Moment): Desk {
  const { run, conversation } = desk.worker;
  if (!run) return desk;
  const spoken = withWorker(desk, { conversation: conversation && { ...conversation, resumable: true } });
  if (generation === undefined) {
    if (run.turn && run.turn.id === id) return desk;
    return withRun(spoken, { turn: { id, ours: false, since: at.now }, obstacle: undefined });
  }
  if (run.prompt?.generation !== generation) return desk;
  const task = currentTask(desk);
  const opened = withRun(spoken, { prompt: undefined, turn: { id, ours: true, since: at.now } });
  return task?.phase === 'delivering' ? { ...opened, task: { ...task, phase: 'running' } } : opened;
}

/** The worker showed that it knows of its task, so the prompt arrived even if no signal said so. */
export function confirmDelivery(desk: Desk, at: Moment): Desk {
  const { run, generation } = desk.worker;
  if (!run?.prompt || currentTask(desk)?.phase !== 'delivering') return desk;
  return openTurn(desk, { id: run.turn?.id, generation }, at);
}

/** Our prompt of that generation was kept from the model, so no turn follows it. */
export function withdrawPrompt(desk: Desk, generation: number, at: Moment): Desk {
  const { run } = desk.worker;
  if (run?.prompt?.generation !== generation) return desk;
  const withdrawn = withRun(desk, run.turn ? { prompt: undefined } : IDLE);
  if (currentTask(desk)?.phase !== 'delivering') return withdrawn;
  const message = "Somebody typed into the worker's terminal as the task arrived, so it was held back. Send it again.";
  return endTask(withdrawn, failure('delivery_unconfirmed', message), at);
}

const withReply = (desk: Desk): Desk => ({
  ...countMessage(desk),
  task: desk.task && { ...desk.task, hasReply: true },
});

export function acceptReply(desk: Desk, reply: Reply, at: Moment): Desk {
  const replied = withReply(endOrReview(desk, reply, at));
  const { run } = replied.worker;
  if (run?.idleOnReply) return withRun(replied, IDLE);
  return run?.turn ? withRun(replied, { repliedAt: at.now }) : replied;
}

/** The owner replied in the worker's place. That says nothing of the worker, which is still at a task that is over. */
export const overrule = (desk: Desk, reply: Reply, at: Moment): Desk => withReply(abortTask(desk, endingOf(reply), at));

/** For a program that is idle once it has replied, a late reply to its last task also ends the turn. */
export function noteLateReply(desk: Desk, task: Task): Desk {
  const { run, current } = desk.worker;
  const since = run?.turn?.since ?? run?.prompt?.sentAt;
  const isOfThisTurn = since !== undefined && since <= (task.finishedAt ?? 0);
  return run?.idleOnReply && !current && isOfThisTurn ? withRun(desk, IDLE) : desk;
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
  desk: Desk;
  nudged?: Task;
  /** The last message, where the tier takes that as the reply. */
  reply?: Reply;
}

export function endTurn(desk: Desk, end: TurnEnd, at: Moment): TurnOutcome {
  const { run, tier } = desk.worker;
  const turn = run?.turn;
  if (!run || !turn || (turn.id !== undefined && end.id !== undefined && turn.id !== end.id)) return { desk };
  if (run.prompt) return { desk: withRun(desk, { turn: undefined }) };

  const idle = withRun(desk, IDLE);
  const open = currentTask(desk);
  if (!open) return { desk: idle };
  // No tool call outlasts its turn, so neither does a request for its permission.
  const counted = addTurns(
    withoutQuestions(open, (question) => isOwnPermission(open, question), at.now),
    end.modelCalls ?? 0,
  );
  const task = { ...counted, lastMessage: end.lastMessage || counted.lastMessage };
  const resting = { ...idle, task };
  // What follows a reply, an error included, says nothing of the task.
  if (task.review || (run.repliedAt !== undefined && task.news)) return { desk: resting };
  if (end.error !== undefined) return { desk: endTask(resting, failure('model_error', end.error), at) };
  if (end.outOfTurns) return { desk: endTask(resting, outOfTurns(task), at) };
  if (task.news || isOnHold(task)) return { desk: resting };
  if (turn.ours && end.lastMessage && tierNamed(at.config, tier)?.reply === 'final_message') {
    const reply: Reply = { result: end.lastMessage, status: 'done' };
    return { desk: acceptReply(resting, reply, at), reply };
  }
  if (isOutOfTurns(task)) return { desk: endTask(resting, outOfTurns(task), at) };
  if (task.nudges >= MAX_NUDGES) return { desk: failUnanswered(resting, task, at) };
  return end.canContinue ? { desk: countNudge(desk, task), nudged: task } : { desk: resting };
}

/** A poll found the agent idle ever since that time. An interrupted turn ends with no other signal. */
export function observeIdle(desk: Desk, since: number, at: Moment): Desk {
  const { run } = desk.worker;
  if (run?.interruptedAt !== undefined && run.interruptedAt < since) return withRun(desk, IDLE);
  return run?.turn && run.turn.since < since ? endTurn(desk, {}, at).desk : desk;
}

/** A reply may have been turned away while the daemon was down, so the task gets at least one more nudge. */
export function allowAnotherNudge(desk: Desk): Desk {
  const task = currentTask(desk);
  return task && task.nudges >= MAX_NUDGES ? { ...desk, task: { ...task, nudges: MAX_NUDGES - 1 } } : desk;
}
