// What the store knows of the tasks whose artifacts `gc` may find, and which of them are still needed.

import { allBranches, branchesOf, stemOf } from '../model/branches.ts';
import { isFinal } from '../model/task.ts';
import type { InUse, KnownTask } from '../policy/artifacts.ts';
import type { Core } from '../ports/core.ts';
import { listIndex } from '../ports/store.ts';
import { delegationOf } from './delegations.ts';
import { taskOrArchived } from './history.ts';
import { INDEXES, KEYS, readTimedEntry } from './keys.ts';
import { readerOf, transact } from './transaction.ts';
import { allWorkers } from './worker-index.ts';

const BATCH = 200;

async function readIndex(
  core: Core,
  index: string,
  read: (entry: string) => Promise<KnownTask | undefined>,
): Promise<KnownTask[]> {
  const tasks: (KnownTask | undefined)[] = [];
  for (let page = await core.store.list(index, BATCH); page.length > 0; ) {
    tasks.push(...(await Promise.all(page.map(read))));
    page = await listIndex(core.store, index, page.at(-1), BATCH);
  }
  return tasks.filter((task) => task !== undefined);
}

/** The history, newest first, and then the runner's delegations that have left it and may still have branches. */
export async function knownTasks(core: Core, runner: string): Promise<KnownTask[]> {
  const reader = readerOf(core);
  const inHistory = await readIndex(core, INDEXES.history(), async (entry) => {
    const { id } = readTimedEntry(entry);
    const task = await taskOrArchived(reader, id);
    if (!task) return undefined;
    const delegation = await delegationOf(reader, task);
    return {
      ...branchesOf(task, delegation),
      id,
      runner: delegation?.runner,
      workerIds: [task, ...(task.attempts ?? [])].map(({ workerId }) => workerId),
      isInHistory: true,
      isUnread: isFinal(task) && !task.end.readAt && task.end.expiresAt > core.clock.now(),
    };
  });
  const past = await readIndex(core, INDEXES.pastBranches(runner), async (id) => {
    const branches = await reader.get(KEYS.pastBranches(id));
    return branches && { ...branches, id, runner, workerIds: [] };
  });
  return [...inHistory, ...past];
}

/** Deletes the records of past delegations that have none of these branches. */
export async function forgetPastTasks(
  core: Core,
  runner: string,
  tasks: KnownTask[],
  branches: string[],
): Promise<void> {
  const stems = new Set(branches.map(stemOf));
  const hasBranch = (task: KnownTask): boolean => allBranches(task).some(({ name }) => stems.has(stemOf(name)));
  // The state of changes that moved is read from their follow-up.
  const followUps = new Set(tasks.map(({ movedTo }) => movedTo));
  const done = tasks.filter((task) => !task.isInHistory && !hasBranch(task) && !followUps.has(task.id));
  if (done.length === 0) return;
  await transact(core, INDEXES.pastBranches(runner), async (tx) => {
    for (const { id } of done) {
      tx.remove(KEYS.pastBranches(id));
      tx.index(INDEXES.pastBranches(runner), id, false);
    }
  });
}

export async function readInUse(core: Core, runner: string): Promise<InUse> {
  const reader = readerOf(core);
  const workers = [...(await allWorkers(reader)), ...((await reader.get(KEYS.orphans(runner)))?.workers ?? [])];
  const open = workers.flatMap(({ job, current, unsaved, queue }) => [job?.taskId, current, unsaved, ...queue]);
  const taskIds = new Set(await core.store.list(INDEXES.writing(runner), BATCH));
  const commits = new Set<string>();
  for (const id of new Set(open.filter((id) => id !== undefined))) {
    const [task, delegation] = await Promise.all([taskOrArchived(reader, id), reader.get(KEYS.delegation(id))]);
    // A worker may merge its children's branches, or read those of the tasks before it.
    const children = task?.work?.children.map((child) => child.id) ?? [];
    for (const needed of [id, task?.continues?.taskId, ...(task?.after ?? []), ...children])
      if (needed) taskIds.add(needed);
    if (delegation?.base) commits.add(delegation.base);
  }
  const worktrees = workers.flatMap(({ worktree }) => worktree ?? []);
  return {
    taskIds,
    commits,
    stems: new Set(worktrees.flatMap(({ branch }) => stemOf(branch) ?? [])),
    worktrees: new Set(worktrees.flatMap(({ path }) => path.split('/').slice(-1))),
  };
}
