// What a supervisor should do next. Both functions are pure: supervisor.ts performs what they return.

import { awaitsPrompt } from '../../core/model/turns.ts';
import { currentTask, isInTurn, needsStart, type WorkerWithTask } from '../../core/model/worker.ts';

/** What the supervisor knows besides the records. */
export interface Observed {
  /** Child workers are using the worker's folder, so it may not be checked, committed or removed yet. */
  folderInUse: boolean;
  /** The run that this process is connected to. */
  connected?: {
    runId: string;
    takesPrompts: boolean;
    /** The generation of the last prompt that was interrupted. */
    interrupted?: number;
    hasUnsentPrompt: boolean;
  };
}

export type Action =
  | 'record_place'
  | 'detach'
  | 'release_leftover'
  | 'save_work'
  | 'remove'
  | 'start'
  | 'adopt'
  | 'interrupt'
  | 'send_committed'
  | 'prompt'
  | 'clear_obstacle'
  | 'wait';

export const needsFolder = ({ worker, task }: WorkerWithTask): boolean =>
  worker.stopping === true || worker.unsaved !== undefined || task?.review !== undefined;

/** The long work that should be running beside the supervisor. */
export function nextJob(pair: WorkerWithTask, { folderInUse }: Observed): 'review' | 'prepare' | undefined {
  const { worker } = pair;
  if (folderInUse) return undefined;
  if (currentTask(pair)?.review) return 'review';
  const lacksWorktree = worker.rules.isolation === 'worktree' && !worker.job?.inWorktree && !worker.worktree?.ready;
  return lacksWorktree && needsStart(worker) ? 'prepare' : undefined;
}

export function nextAction(pair: WorkerWithTask, observed: Observed): Action {
  const { worker } = pair;
  const { run, leftover } = worker;
  const { connected, folderInUse } = observed;
  const latest = run ?? leftover;

  if (connected && latest?.id === connected.runId && !latest.place) return 'record_place';
  if (connected && connected.runId !== run?.id) return 'detach';
  if (leftover) return 'release_leftover';
  if (worker.unsaved && !folderInUse && !(run && isInTurn(run))) return 'save_work';

  if (!run) {
    if (folderInUse || nextJob(pair, observed)) return 'wait';
    if (worker.stopping) return 'remove';
    return needsStart(worker) ? 'start' : 'wait';
  }

  if (!connected) return 'adopt';
  if (!connected.takesPrompts) return 'wait';
  if (run.interruptedAt !== undefined && connected.interrupted !== worker.generation) return 'interrupt';
  if (connected.hasUnsentPrompt) return 'send_committed';
  if (awaitsPrompt(pair)) return 'prompt';
  return run.obstacle ? 'clear_obstacle' : 'wait';
}
