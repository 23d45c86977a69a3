import type { GatewaySettings } from '../../config/gateway.ts';
import type { Reach } from '../../config/sandbox.ts';
import type { AgentName, HostName } from '../../config/schema.ts';
import type { Problem } from '../../util/errors.ts';
import type { Rules } from './rules.ts';
import type { Provider } from './task.ts';

/** A process, told apart from a later one with the same pid. */
export interface ProcessId {
  pid: number;
  started: string;
}

export interface TmuxServer {
  process: ProcessId;
  socket: string;
}

/** Where a host put a run: its process, and its pane if it has one. */
export interface Place {
  process?: ProcessId;
  paneId?: string;
  tabId?: string;
  /** Tells a herdr pane from a later one with the same id. */
  terminalId?: string;
  server?: TmuxServer;
}

/** Where a run's model calls go. It keeps these gateways for as long as it lives, whatever becomes of the config. */
export interface ProxyRoute {
  url: string;
  gateways: GatewaySettings[];
  retryForMs: number;
  /** Where earlier releases kept `Run.lastTask`. */
  lastTask?: string;
}

/** One start of a worker's program, until it exits. A run is committed before the host is called, and gets its `place` afterwards. */
export interface Run {
  id: string;
  tokenHash: string;
  startedAt: number;
  /** The address that the program calls back. */
  url?: string;
  provider?: Provider;
  /** Absent where the program makes its own model calls, or was started by a release with no proxy. */
  proxy?: ProxyRoute;
  place?: Place;
  /** What its sandbox lets through and hides, if it has one. */
  sandbox?: Reach & { denyRead?: string[] };
  /** Tells a standing worker's folder from a later one at the same path. */
  folderId?: string;
  /** A reload has changed what its program was started with, so its next task goes to a new run. */
  outdated?: true;
  ready?: true;
  /** Its program's version and the tested one, if those differ. It is looked up only for a start that goes badly. */
  versions?: string;
  /** The task that was delivered last. */
  lastTask?: string;
  /** Set for a program with no signal for the end of its turn. */
  idleOnReply?: true;
  /** A prompt that was sent, whose turn has not been seen to open. */
  prompt?: { generation: number; sentAt: number; isNews?: boolean };
  /** `ours` is false for a turn that a person or the agent itself began. */
  turn?: { id?: string; ours: boolean; since: number };
  interruptedAt?: number;
  /** When the task of the open turn got its reply. */
  repliedAt?: number;
  /** Why the program cannot be prompted now, although it is between turns. */
  obstacle?: string;
  /** Attached workers only. `calls` holds the latest time at which each open call can end. */
  lease?: { ms: number; until?: number; calls?: Record<string, number> };
}

/** A worktree is committed to the store before git is called, and becomes `ready` afterwards. */
export interface Worktree {
  path: string;
  /** A branch's name, or a whole ref under `refs/bridged/` if the commits may hold the user's untracked files. */
  branch: string;
  /** The commit that it began at, or that it was last merged with. */
  base: string;
  /** The folder that the worker would have had. */
  origin: string;
  warning?: string;
  /** `tree` is what the tier's `setup` left, which is no work of the worker's. */
  ready?: { tree: string };
  /** A sandboxed worker may have written in it, so git reads its files only in a sandbox too. */
  sandboxed?: true;
  /** Globs of the files that are neither copied into it nor taken for changes. */
  denyRead?: string[];
  /** A result has named its branch, so later edits are committed to a second branch. */
  reported?: true;
}

export interface Job {
  depth: number;
  /** Its ancestors' tiers. */
  above: string[];
  /** Its parent worker. */
  under?: string;
  inWorktree?: true;
  /** Its task. A worker of an older release lacks this. */
  taskId?: string;
  /** The tasks that have yet to be done before it may start. */
  after?: string[];
  /** The worker that must have been removed before it may start: that of the task's last attempt, or of the task that it continues. */
  follows?: string;
  /** It takes over from a failed attempt, so it does not go to the back of the queue. */
  isEscalation?: true;
  /** The task whose stored conversation it is to resume. */
  resumes?: string;
  /** The id of that conversation, once the runner has restored it. */
  restored?: string;
}

export interface Worker {
  id: string;
  name: string;
  seq: number;
  tier: string;
  /** The rules of its newest task. They apply between tasks, and if its tier leaves the config. */
  rules: Rules;
  host: HostName;
  agent?: AgentName;
  cwd: string;
  runner: string;
  createdAt: number;
  /** The end of the last sleep by which its timers have been postponed. */
  wokeAt?: number;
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
  /** The worker's first start has not succeeded yet, so no caller knows of the worker. */
  provisional?: true;
  /** Set for a delegation's worker, which lives for one task. */
  job?: Job;
  /** The caller named the tier, so the `default` session does not follow a change of `default_tier`. */
  tierChosen?: boolean;
  /** A delegation's worker that is waiting for a slot, or for its parent's earlier children. */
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

/** The names of all workers. `nonce` and `seq` go into generated names. */
export interface WorkerIndex {
  nonce: string;
  seq: number;
  names: string[];
  /** The workers that hold one of the `worker.max` slots. */
  started: string[];
  /** Top-level delegations that are waiting for a slot, in order. */
  waiting?: string[];
  /** Workers' children, in order. Only the first child of each worker runs. */
  nested?: { name: string; under: string }[];
  /** The runner of each worker whose runner is not `LOCAL`. */
  runners?: [worker: string, runner: string][];
}
