import type { AgentName, HostName } from '../../config/schema.ts';
import type { Problem } from '../../util/errors.ts';
import type { Provider } from './task.ts';

/** A process, told apart from a later one with the same pid. */
export interface ProcessId {
  pid: number;
  started: string;
}

/** Where a host put a run. */
export interface Place {
  process?: ProcessId;
  paneId?: string;
  tabId?: string;
  /** Tells a herdr pane from a later one with the same id. */
  terminalId?: string;
}

/** One life of a worker's program. It is committed before the host hears of it, and `place` follows. */
export interface Run {
  id: string;
  tokenHash: string;
  startedAt: number;
  /** The address that the program calls back. */
  url?: string;
  provider?: Provider;
  place?: Place;
  ready?: true;
  /** Set for a program with no signal for the end of its turn. */
  idleOnReply?: true;
  /** A prompt that was sent, whose turn has not been seen to open. */
  prompt?: { generation: number; sentAt: number; isNews?: boolean };
  /** `ours` is false for a turn that a person or the agent itself began. */
  turn?: { id?: string; ours: boolean; since: number };
  interruptedAt?: number;
  /** When the task of the open turn got its reply. */
  repliedAt?: number;
  /** Why it cannot be given a prompt now, though it is between turns. */
  obstacle?: string;
  /** Attached workers only. `calls` has when each open one ends at the latest. */
  lease?: { ms: number; until?: number; calls?: Record<string, number> };
}

/** It is committed before git hears of it, and `ready` follows. */
export interface Worktree {
  path: string;
  branch: string;
  /** The commit that it began at. */
  base: string;
  /** The folder that the worker would have had. */
  origin: string;
  warning?: string;
  /** `tree` is what the tier's `setup` left, which is no work of the worker's. */
  ready?: { tree: string };
  /** Its branch has been handed over as a result, so what is left in it goes to another. */
  reported?: true;
}

export interface Worker {
  id: string;
  name: string;
  seq: number;
  tier: string;
  host: HostName;
  agent?: AgentName;
  cwd: string;
  runner: string;
  createdAt: number;
  queue: string[];
  current?: string;
  /** Counts the prompts sent, over all runs. */
  generation: number;
  run?: Run;
  /** A run that has ended, whose processes and pane may still be there. */
  leftover?: Pick<Run, 'id' | 'place'>;
  /** The agent's own session id. It can be resumed once it holds a turn. */
  conversation?: { id: string; resumable: boolean };
  /** Counts the tasks and replies of this conversation. */
  messages?: number;
  /** Its first start has not succeeded yet, so no caller knows of it. */
  provisional?: true;
  /** Set for a delegation's worker, which lives for one task. `above` has the tiers in its chain. */
  job?: { depth: number; above: string[]; under?: string; inWorktree?: true };
  /** Its caller named its tier, so as `default` it does not follow `default_tier`. */
  tierChosen?: boolean;
  /** It is waiting for a place. */
  held?: true;
  worktree?: Worktree;
  /** The task whose changes are to be committed before anything else happens in the worktree. */
  unsaved?: string;
  /** To be started even with nothing queued. */
  wanted?: true;
  stopping?: true;
  /** Runs begun since a prompt was last sent. */
  starts: number;
  lost?: { at: number; problem: Problem };
}

export interface WorkerIndex {
  nonce: string;
  seq: number;
  names: string[];
  /** Those that count towards `worker.max`. */
  started: string[];
  /** Top-level delegations that are waiting for a place, in order. */
  waiting?: string[];
  /** Workers' children, in order. Only the first of each runs. */
  nested?: { name: string; under: string }[];
  /** The runner of each worker whose runner is not `LOCAL`. */
  runners?: [worker: string, runner: string][];
}
