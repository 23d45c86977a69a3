// A model's answer that did not end well is never a result, whichever agent passes it on.

import type { ActiveTask, FinalState, ModelFault } from './records/task.ts';
import { failure, isOnHold, type TransitionContext, withProgress } from './task.ts';
import { abortTask, currentTask, type WorkerWithTask } from './worker.ts';

const MAX_FAULTS = 6;

/** `notice` is added to the model's next request. Where there is none, the model was not at fault. */
export const MODEL_FAULTS: Record<ModelFault['kind'], { cause: string; notice?: string }> = {
  empty: {
    cause: "The model's answer was empty, or held only reasoning.",
    notice: 'Your last answer was empty. Call a tool, or give your result.',
  },
  cut_off: {
    cause: "The model's answer was cut off at its length limit.",
    notice: 'Your last answer was cut off. Do not resume it. Give all of it again, shorter, or work in smaller steps.',
  },
  filtered: {
    cause: "The model's answer was stopped by the provider's content filter.",
    notice: 'Your last answer was stopped by a content filter. Give all of it again, in other words.',
  },
  call_as_text: {
    cause: 'The model wrote a tool call as text, so nothing was run. Check that its server has tool calling turned on.',
    notice: 'Your last answer was a tool call written as text, so nothing was run. Call one of your tools properly.',
  },
  unreadable_call: {
    cause: "The model's tool call could not be read.",
    notice: 'Your tool call could not be read. Try again.',
  },
  broken: { cause: "The model's answer broke off." },
  overflow: { cause: "The conversation does not fit the model's window." },
};

/** `more` is what the agent itself reported. */
export const faultFailure = ({ kind, detail }: ModelFault, more?: string): FinalState =>
  failure('model_error', [MODEL_FAULTS[kind].cause, detail, more].filter(Boolean).join(' '));

export type AnswerVerdict = { fault: Omit<ModelFault, 'count'> } | { textChars: number; callsTools: boolean };

function withSoundAnswer(task: ActiveTask, textChars: number, callsTools: boolean): ActiveTask {
  const { fault, answerChars, nudges } = task.progress;
  if (!fault) return answerChars === undefined ? task : withProgress(task, { answerChars: undefined });
  // Once the model is back at work, the reminders that the fault took are given back.
  return withProgress(task, { fault: undefined, answerChars: textChars, nudges: callsTools ? 0 : nudges });
}

export function noteAnswer(pair: WorkerWithTask, verdict: AnswerVerdict, ctx: TransitionContext): WorkerWithTask {
  const task = currentTask(pair);
  if (!task) return pair;
  if (!('fault' in verdict)) {
    const sound = withSoundAnswer(task, verdict.textChars, verdict.callsTools);
    return sound === task ? pair : { ...pair, task: sound };
  }
  // A worker that has replied, or that waits for somebody, has nothing to say.
  if (isOnHold(task) || pair.worker.run?.repliedAt !== undefined) return pair;
  const fault = { ...verdict.fault, count: (task.progress.fault?.count ?? 0) + 1 };
  const noted = { ...pair, task: withProgress(task, { fault }) };
  return fault.count < MAX_FAULTS
    ? noted
    : abortTask(noted, faultFailure(fault, `That was ${MAX_FAULTS} calls in a row.`), ctx);
}

export const STOPPED: Omit<ModelFault, 'count'> = { kind: 'broken', detail: 'bridged was restarted.' };

/** A call that was under way ended with the last daemon, so its agent may yet report an error, or half an answer. */
export function assumeBrokenCall(pair: WorkerWithTask): WorkerWithTask {
  const task = currentTask(pair);
  if (!task || !pair.worker.run?.proxy) return pair;
  const fault = task.progress.fault ?? (pair.worker.run.turn && !isOnHold(task) ? { ...STOPPED, count: 0 } : undefined);
  return { ...pair, task: withProgress(task, { delay: undefined, fault }) };
}

/** An agent that asked again may report the bad answer and the good one as one message. This keeps the good one. */
export function soundMessage({ task }: WorkerWithTask, message: string | undefined): string | undefined {
  const chars = task?.progress?.answerChars;
  return chars ? message?.slice(-chars) : message;
}
