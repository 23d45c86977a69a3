// Deletes the stored conversations of tasks that have left the history.

import { readdir } from 'node:fs/promises';
import { INDEXES, KEYS } from '../../core/state/keys.ts';
import { readerOf, transact } from '../../core/state/transaction.ts';
import { storedDirOf } from '../conversations/stored.ts';
import type { RunnerDeps } from '../deps.ts';
import { removeFolder } from '../remove-folder.ts';

const BATCH = 200;

/** Any daemon may expire a task, so its commit leaves an entry for the runner that has the files. */
export function removeExpiredConversations(deps: RunnerDeps): Promise<void> {
  const { core } = deps;
  const index = INDEXES.expiredConversations(deps.name);
  return core.locks(index, async () => {
    while (!deps.stopped.aborted) {
      const taskIds = await core.store.list(index, BATCH);
      if (taskIds.length === 0) return;
      for (const taskId of taskIds) await removeFolder(storedDirOf(deps, taskId));
      await transact(core, `${index} done`, async (tx) => {
        for (const taskId of taskIds) tx.index(index, taskId, false);
      });
    }
  });
}

/** A store in memory forgets its tasks without expiring them. */
export async function removeForgottenConversations(deps: RunnerDeps): Promise<void> {
  if (deps.core.config.storage.url !== 'memory') return;
  for (const taskId of await readdir(deps.conversationsDir).catch(() => []))
    if (!(await readerOf(deps.core).get(KEYS.delegation(taskId)))) await removeFolder(storedDirOf(deps, taskId));
}
