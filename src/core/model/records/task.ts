// The records in this folder are the store's format. A change that older records do not fit needs a migration.

import type { Budget } from '../../config/gateway.ts';
import type { FailureCode } from '../../util/errors.ts';
import type { CheckedCitation, Citation } from './citation.ts';
import type { Changes } from './delegation.ts';
import type { Rules } from './rules.ts';

export interface TaskError {
  code: FailureCode;
  message: string;
  last_message?: string;
  /** For `apply_conflict`: the files that conflict. */
  paths?: string[];
}

export type FinalState = { phase: 'done' | 'cancelled'; error?: undefined } | { phase: 'failed'; error: TaskError };

export interface Question {
  id: string;
  kind: 'question' | 'permission';
  text: string;
  /** A hash of what was asked, so that asking again rejoins the open question. */
  key: string;
  /** The task whose worker asks. */
  taskId: string;
}

export interface Answer {
  text?: string;
  allow?: boolean;
  always?: boolean;
  /** For the history. Answers from before format 2 lack it. */
  question?: Pick<Question, 'kind' | 'text'>;
}

export interface Reply {
  result: string;
  status: 'done' | 'failed';
  data?: Record<string, unknown>;
  citations?: Citation[];
  /** What the review found at `citations`. */
  cited?: { checked: CheckedCitation[]; problems: string[] };
}

/** Something that a worker must be told. `id` is that of its child task, its question or its own task, or a message's number. */
export interface WorkerUpdate {
  kind: 'child' | 'answer' | 'revision' | 'conflict' | 'message';
  id: string;
}

export interface Verification {
  passed: boolean;
  command: string[];
  /** In words, such as "exited with 1". */
  ended: string;
  exit_code?: number;
  revisions: number;
  output: string;
  /** After the last failure: whether the check passes without the worker's changes. */
  base_passed?: boolean;
}

/** What model calls have cost. `turns` counts them. */
export interface Spent {
  turns?: number;
  input_tokens?: number;
  output_tokens?: number;
  /** The part of `input_tokens` that was read from the provider's cache. */
  cached_tokens?: number;
  cost_usd?: number;
  /** Some of the tokens are estimates. */
  estimated?: true;
}

/** What a worker that makes its own model calls says that the whole task has cost so far. */
export type ReportedUsage = Pick<Spent, 'turns' | 'input_tokens' | 'output_tokens'>;

/** What counts against a budget. */
export interface Charged {
  tokens: number;
  usd?: number;
}

export const DELAY_REASONS = ['rate_limited', 'gateway_error', 'gateway_busy'] as const;

/** Why a model call is waiting. */
export interface Delay {
  reason: (typeof DELAY_REASONS)[number];
  since: number;
  message: string;
}

/** What was wrong with the model's last answer, and how many in a row were no good. */
export interface ModelFault {
  kind: 'empty' | 'cut_off' | 'filtered' | 'call_as_text' | 'unreadable_call' | 'broken' | 'overflow';
  detail?: string;
  count: number;
}

export interface Provider {
  gateway?: string;
  model?: string;
}

/** How the caller asked for the task. */
export interface TaskRequest {
  timeoutMs: number;
  /** The caller's own `max_turns`, and the lower of that and the tier's. */
  askedModelCalls?: number;
  maxModelCalls?: number;
  /** Not in the rules, because an agent still makes calls after its task has ended. */
  budget?: Budget;
  /** The caller is not waiting, so the task's end is broadcast. */
  async?: true;
  /** The task has a `Delegation` record. */
  delegated?: true;
  /** The hash of its `request_id`. */
  idempotencyHash?: string;
}

/** What has come of the worker's work. It exists from the delivery on, and outlasts the task's end. */
export interface Work {
  deliveredAt: number;
  provider?: Provider;
  spent?: Spent;
  /** The id of the model call that was added last, so that a repeated commit does not add it twice. */
  lastCharge?: string;
  /** What all the tasks below it have spent. */
  spentBelow?: Charged;
  hasReply?: true;
  verification?: Verification;
  children: { id: string; tier: string; ended?: true }[];
  /** `collected` means that the worker has received the answer. */
  answered: { id: string; key: string; collected?: true }[];
}

/** What matters only while a worker has the task. */
export interface Progress {
  /** When the task times out or, while the deadline is paused, how long it has left. */
  deadline: { at: number } | { leftMs: number };
  nudges: number;
  modelCalls: number;
  revisions: number;
  /** What was wrong with the citations of the reply that went back last. */
  citationProblems?: string;
  /** The messages that ended the worker's turns in place of a reply: the first, and the latest few. */
  turnMessages?: string[];
  /** The last thing that the worker has said since those. */
  lastMessage?: string;
  delay?: Delay;
  fault?: ModelFault;
  /** The length of the answer's text, if the one before it had a fault. */
  answerChars?: number;
  /** Open questions: the task's own, and the permissions that its descendants ask for. */
  questions: Question[];
  /** The keys of the permissions that the owner has given for the rest of the task. */
  allowed?: string[];
  /** What the worker has yet to be told, and what it was told last. */
  updates: WorkerUpdate[];
  sentUpdates: WorkerUpdate[];
  /** The worker knows that there are `sentUpdates`, but has yet to get all of their text. */
  hasUnreadUpdates?: true;
  /** Its changes are being written to the lead's folder, so it is too late to end the task any other way. */
  applying?: true;
}

export interface End {
  at: number;
  expiresAt: number;
  readAt?: number;
  hasLateReply?: true;
  /** The worktree has yet to be committed. */
  unsaved?: true;
  /** For a standing worker's task. A delegation's changes are in its own record. */
  changes?: Changes;
}

/** A try that failed, after which the task went on in another tier. */
export interface Attempt {
  tier: string;
  workerId: string;
  error: TaskError;
  work: Work;
  endedAt: number;
  /** The start of its reply. */
  result?: string;
  changes?: Changes;
  warning?: string;
  /** Its worktree has yet to be committed. */
  unsaved?: true;
}

export interface Message {
  text: string;
  /** For a follow-up: the earlier work in words, and whether its changes are in the folder. */
  summary?: string;
  filesNote?: string;
}

/** Texts can be megabytes long, so each has a record of its own, and a task stays cheap to rewrite. */
interface AnyTask {
  id: string;
  /** The name of its worker. A later worker may have the same name, but not the same `workerId`. */
  session: string;
  workerId: string;
  tier: string;
  /** The start of its text. */
  title?: string;
  createdAt: number;
  request: TaskRequest;
  /** The task that delegated this one. `workerId` is cleared when the result is left for the owner to read. */
  parent?: { taskId: string; workerId?: string };
  /** The task that it follows up. From the delivery on, `resumed` says whether its worker has that conversation. */
  continues?: { taskId: string; resumed?: boolean };
  /** The tasks that it was to run after, and those that wait for it. */
  after?: string[];
  dependents?: string[];
  attempts?: Attempt[];
  /** A warning that is not about its changes, so no review replaces it. */
  notice?: string;
  warning?: string;
  /** How many messages have been added to the task, and how many of those its worker has been given. */
  steering?: { count: number; seen: number };
}

type Without<Group extends string> = { [name in Group]?: undefined };

export interface QueuedTask extends AnyTask, Without<'work' | 'progress' | 'review' | 'end' | 'error'> {
  phase: 'queued' | 'starting';
  rules: Rules;
}

/**
 * `review` is set from a reply until its changes have been committed and checked, and holds the state that the task will
 * then end in. With no check to run, the phase stays as it was.
 */
export type ActiveTask = AnyTask &
  Without<'end' | 'error'> & { rules: Rules; work: Work; progress: Progress } & (
    | { phase: 'delivering' | 'running' | 'revising'; review?: FinalState }
    | { phase: 'validating'; review: FinalState }
  );

/** It has no `work` if it ended in the queue. */
export type EndedTask = AnyTask & Without<'rules' | 'progress' | 'review'> & FinalState & { work?: Work; end: End };

export type Task = QueuedTask | ActiveTask | EndedTask;

export type Phase = Task['phase'];
