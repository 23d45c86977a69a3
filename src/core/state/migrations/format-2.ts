// Format 2 groups a task's fields, copies the tier's rules into tasks and workers, gives a delegation a record,
// and indexes the history by tier and status.

import { tierNamed } from '../../config/lookup.ts';
import type { Rules } from '../../model/records/rules.ts';
import type { End, EndedTask, Progress, Task, Work, WorkerUpdate } from '../../model/records/task.ts';
import { rulesOf } from '../../policy/rules.ts';
import type { Core } from '../../ports/core.ts';
import { listIndex } from '../../ports/store.ts';
import { indexHistory } from '../history.ts';
import { INDEXES, KEYS, readTimedEntry } from '../keys.ts';
import { readerOf, type Tx } from '../transaction.ts';
import type { MigrationStep } from './step.ts';

type Format1Task = Pick<
  Task,
  'id' | 'session' | 'workerId' | 'tier' | 'title' | 'createdAt' | 'warning' | 'phase' | 'review' | 'error'
> &
  Partial<Work & Omit<End, 'at'> & Pick<Progress, 'lastMessage' | 'questions' | 'revisions'>> & {
    timeoutMs: number;
    nudges: number;
    maxTurns?: number;
    turns?: number;
    async?: true;
    requestHash?: string;
    parent?: string;
    makerId?: string;
    pausedAt?: number;
    pausedMs?: number;
    news?: WorkerUpdate[];
    told?: WorkerUpdate[];
    finishedAt?: number;
  };

const TIER_HAS_GONE = 'Its tier was not in the config when the store was migrated, so its rules are unknown.';

function rulesFor({ config }: Core, name: string): Rules {
  const tier = tierNamed(config, name);
  if (tier) return rulesOf(config, tier);
  return {
    name,
    permissions: 'ask',
    allow_commands: [],
    reply: 'bridge_reply',
    isolation: 'none',
    env: {},
    pass_env: [],
  };
}

function progressOf(old: Format1Task, deliveredAt: number): Progress {
  const { nudges, lastMessage, pausedAt, revisions = 0, questions = [] } = old;
  const at = deliveredAt + old.timeoutMs + (old.pausedMs ?? 0);
  // Format 1 did not note when a review began, so a revision gets the whole timeout.
  const leftMs = old.review ? old.timeoutMs : pausedAt && at - pausedAt;
  const deadline = leftMs === undefined ? { at } : { leftMs };
  return {
    deadline,
    nudges,
    lastMessage,
    revisions,
    questions,
    modelCalls: old.turns ?? 0,
    updates: old.news ?? [],
    sentUpdates: old.told ?? [],
  };
}

function convertTask(core: Core, old: Format1Task, delegated?: true): Task {
  const { id, session, workerId, tier, title, createdAt, warning, phase, deliveredAt, finishedAt } = old;
  const { provider, spent, hasReply, verification, children = [], answered = [] } = old;
  const { timeoutMs, async, maxTurns: maxModelCalls, requestHash: idempotencyHash } = old;
  const common = {
    ...{ id, session, workerId, tier, title, createdAt, warning, phase },
    request: { timeoutMs, maxModelCalls, async, delegated, idempotencyHash },
    parent: old.parent === undefined ? undefined : { taskId: old.parent, workerId: old.makerId },
    work: deliveredAt && { deliveredAt, provider, spent, hasReply, verification, children, answered },
  };
  if (finishedAt !== undefined) {
    const { error, expiresAt, readAt, hasLateReply, unsaved, changes } = old;
    return { ...common, error, end: { at: finishedAt, expiresAt, readAt, hasLateReply, unsaved, changes } } as Task;
  }
  return {
    ...common,
    warning: tierNamed(core.config, tier) ? warning : [warning, TIER_HAS_GONE].filter(Boolean).join(' '),
    rules: rulesFor(core, tier),
    progress: deliveredAt && progressOf(old, deliveredAt),
    review: old.review,
  } as Task;
}

async function convertStoredTask(tx: Tx, entry: string): Promise<void> {
  const key = KEYS.task(readTimedEntry(entry).id);
  const old = await tx.get<Task | Format1Task>(key);
  // A finished task that is unread is in two indexes.
  if (!old || 'request' in old) return;
  // Only its worker shows that a task is a delegation. One that has ended keeps its changes itself.
  const worker = old.finishedAt === undefined ? await tx.get(KEYS.worker(old.session)) : undefined;
  if (worker?.job) {
    const { runner, worktree, cwd } = worker;
    tx.put(KEYS.delegation(old.id), { runner, folder: worktree?.origin ?? cwd, base: worktree?.base });
  }
  const task = convertTask(tx.core, old, worker?.job && true);
  tx.put(key, task);
  indexHistory(tx, task, true);
}

async function convertArchivedTask(tx: Tx, entry: string): Promise<void> {
  const key = KEYS.activity(readTimedEntry(entry).id);
  const log = await tx.get(key);
  if (!log?.task) return;
  const task = convertTask(tx.core, log.task as unknown as Format1Task) as EndedTask;
  tx.put(key, { ...log, task });
  indexHistory(tx, task, true);
}

const overIndex = (index: string, convert: MigrationStep['convert']): MigrationStep => ({
  name: `2-${index}`,
  format: 2,
  list: (core, after, limit) => listIndex(core.store, index, after, limit),
  convert,
});

export const TO_FORMAT_2: MigrationStep[] = [
  {
    name: '2-workers',
    format: 2,
    async list(core, after = '', limit) {
      const names = (await readerOf(core).get(KEYS.workerIndex))?.names ?? [];
      return names
        .sort()
        .filter((name) => name > after)
        .slice(0, limit);
    },
    async convert(tx, name) {
      const worker = await tx.get(KEYS.worker(name));
      if (worker) tx.put(KEYS.worker(name), { ...worker, rules: rulesFor(tx.core, worker.tier) });
    },
  },
  overIndex(INDEXES.outstanding, convertStoredTask),
  overIndex(INDEXES.expiry, convertStoredTask),
  overIndex(INDEXES.activityExpiry, convertArchivedTask),
];
