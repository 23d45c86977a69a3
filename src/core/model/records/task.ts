// Everything in this file is the store's format. A change that older records do not fit needs a migration.

export type Phase =
  'queued' | 'starting' | 'delivering' | 'running' | 'validating' | 'revising' | 'done' | 'failed' | 'cancelled';

export interface TaskError {
  code: string;
  message: string;
  last_message?: string;
}

export interface FinalState {
  phase: 'done' | 'failed' | 'cancelled';
  error?: TaskError;
}

export interface Question {
  id: string;
  kind: 'question' | 'permission';
  text: string;
  /** The same for the same question asked again. */
  key: string;
  /** The task whose worker asks. */
  taskId: string;
}

export interface Answer {
  text?: string;
  allow?: boolean;
}

/** Something to tell a worker of: by the id of its child, its question, or its own task. */
export interface WorkerUpdate {
  kind: 'child' | 'answer' | 'revision';
  id: string;
}

export interface FileReference {
  path: string;
  lines?: string;
  note?: string;
}

export interface Changes {
  branch: string;
  commit: string;
  files: { path: string; added: number; removed: number; binary?: true }[];
  /** How many more files changed than are listed. */
  more_files?: number;
}

export interface Verification {
  passed: boolean;
  command: string[];
  /** In words, such as "exited with 1". */
  ended: string;
  exit_code?: number;
  revisions: number;
  output: string;
}

/** What an agent says that a task has cost so far. A turn is one call of the model. */
export interface Spent {
  turns?: number;
  input_tokens?: number;
  output_tokens?: number;
}

export interface Provider {
  gateway?: string;
  model?: string;
}

/** Texts can be megabytes long, so each has a record of its own and this one stays cheap to rewrite. */
export interface Task {
  id: string;
  session: string;
  workerId: string;
  tier: string;
  /** The start of its text. */
  title?: string;
  provider?: Provider;
  spent?: Spent;
  phase: Phase;
  timeoutMs: number;
  nudges: number;
  /** The last thing that the worker said in place of a reply. */
  lastMessage?: string;
  /** Its maker is not waiting for it, so its end is broadcast. */
  async?: true;
  requestHash?: string;
  /** The task, and the worker, that delegated it. */
  parent?: string;
  makerId?: string;
  children?: { id: string; tier: string; ended?: true }[];
  /** Those that are open: its own, and its descendants' permissions. */
  questions?: Question[];
  answered?: { id: string; key: string; collected?: true }[];
  pausedAt?: number;
  pausedMs?: number;
  /** What its worker has yet to be told, and what it was told last. */
  news?: WorkerUpdate[];
  told?: WorkerUpdate[];
  /** In model calls. */
  turns?: number;
  maxTurns?: number;
  /** How it will end if its reply passes the review that is under way. */
  review?: FinalState;
  revisions?: number;
  verification?: Verification;
  changes?: Changes;
  /** It has ended, and its worktree is still to be committed. */
  unsaved?: true;
  warning?: string;
  error?: TaskError;
  hasReply?: true;
  hasLateReply?: true;
  createdAt: number;
  deliveredAt?: number;
  finishedAt?: number;
  readAt?: number;
  expiresAt?: number;
}

export interface Reply {
  result: string;
  status: 'done' | 'failed';
  data?: Record<string, unknown>;
}
