import { tierNamed } from './config.ts';
import { abortTask, countMessage, currentTask, type Desk, endTask, isInTurn, withRun, withWorker } from './desk.ts';
import type { Reply, Task, Worker } from './records.ts';
import { endingOf, failure, type Moment, shortened } from './task.ts';

export const MAX_NUDGES = 2;

const IDLE = { prompt: undefined, turn: undefined, interruptedAt: undefined, repliedAt: undefined };

/** True when the worker is between turns and has a task to be given, or to be reminded of. */
export function awaitsPrompt({ run, current, queue }: Worker): boolean {
  return run?.ready === true && !isInTurn(run) && (current !== undefined || queue.length > 0);
}

export function becomeReady(desk: Desk): Desk {
  return !desk.worker.run || desk.worker.run.ready ? desk : withRun(desk, { ready: true });
}

export function noteObstacle(desk: Desk, obstacle: string | undefined): Desk {
  return desk.worker.run?.obstacle === obstacle ? desk : withRun(desk, { obstacle });
}

function sendPrompt(desk: Desk, at: Moment): Desk {
  const generation = desk.worker.generation + 1;
  const sent = withRun(desk, { prompt: { generation, sentAt: at.now }, obstacle: undefined });
  return withWorker(sent, { generation, starts: 0 });
}

/** `next` is the task at the head of the queue. */
export function deliver(desk: Desk, next: Task, at: Moment): Desk {
  const taken = withWorker(countMessage(desk), { current: next.id, queue: desk.worker.queue.slice(1) });
  return sendPrompt({ ...taken, task: { ...next, phase: 'delivering', deliveredAt: at.now } }, at);
}

const countNudge = (desk: Desk, task: Task): Desk => ({ ...desk, task: { ...task, nudges: task.nudges + 1 } });

function failUnanswered(desk: Desk, { lastMessage }: Task, at: Moment): Desk {
  const message = `The worker ended its turn without calling bridge_reply, and ${MAX_NUDGES} reminders did not help.`;
  const quote = lastMessage ? ` It said: ${shortened(lastMessage, 500)}` : '';
  return endTask(desk, failure('no_reply', message + quote, lastMessage), at);
}

export function nudge(desk: Desk, task: Task, at: Moment): Desk {
  return task.nudges < MAX_NUDGES ? sendPrompt(countNudge(desk, task), at) : failUnanswered(desk, task, at);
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
  const replied = withReply(endTask(confirmDelivery(desk, at), endingOf(reply), at));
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
  const task = currentTask(desk);
  if (!task) return { desk: idle };
  if (end.error !== undefined) return { desk: endTask(idle, failure('model_error', end.error), at) };
  if (turn.ours && end.lastMessage && tierNamed(at.config, tier)?.reply === 'final_message') {
    const reply: Reply = { result: end.lastMessage, status: 'done' };
    return { desk: acceptReply(idle, reply, at), reply };
  }
  const heard = end.lastMessage ? { ...task, lastMessage: end.lastMessage } : task;
  if (task.nudges >= MAX_NUDGES) return { desk: failUnanswered(idle, heard, at) };
  return end.canContinue ? { desk: countNudge(desk, heard), nudged: heard } : { desk: { ...idle, task: heard } };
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
