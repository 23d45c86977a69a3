import type { Core } from '../../core/ports/core.ts';
import type { Sentinels } from '../../core/ports/sentinels.ts';
import { INDEXES, KEYS } from '../../core/state/keys.ts';
import { sentinelName } from '../../core/state/sentinels.ts';
import { readerOf, transact } from '../../core/state/transaction.ts';

const BATCH = 200;
const CHECK_IN_MS = 3_600_000;

export interface SentinelFolder {
  /** The same for every process that writes to this folder. */
  id: string;
  /** Absent where none are wanted. */
  files?: Sentinels;
}

export interface SentinelWriter {
  /** Writes and deletes the files that commits have promised. */
  write(): Promise<void>;
  /** As `write`, and also records what is done. Recording is deferred to here, so that no task pays for another commit. */
  settle(): Promise<void>;
}

async function moveAll(core: Core, from: string, to?: string): Promise<void> {
  for (;;) {
    const entries = await core.store.list(from, BATCH);
    if (entries.length === 0) return;
    await transact(core, from, async (tx) => {
      for (const entry of entries) {
        tx.index(from, entry, false);
        if (to) tx.index(to, entry, true);
      }
    });
  }
}

/** Keeps this folder on the list, and drops any whose writer has been away for as long as a result is kept. */
async function checkIn(core: Core, { id, files }: SentinelFolder): Promise<void> {
  const dropped = await transact(core, KEYS.sentinelFolders, async (tx) => {
    const others = ((await tx.get(KEYS.sentinelFolders))?.folders ?? []).filter((folder) => folder.id !== id);
    const kept = others.filter(({ seenAt }) => seenAt + CHECK_IN_MS + core.config.tasks.unread_ttl > tx.now);
    tx.put(KEYS.sentinelFolders, { folders: [...kept, ...(files ? [{ id, seenAt: tx.now }] : [])] });
    return others.filter((folder) => !kept.includes(folder));
  });
  for (const folder of dropped) await moveAll(core, INDEXES.sentinelsDue(folder.id));
}

/** Makes the folder, so that it can be watched from the start, and retries the sentinels that failed. */
export async function createSentinelWriter(core: Core, folder: SentinelFolder): Promise<SentinelWriter | undefined> {
  const { id, files } = folder;
  const [due, failed] = [INDEXES.sentinelsDue(id), INDEXES.sentinelsFailed(id)];
  await checkIn(core, folder);
  if (!files) return undefined;
  let checkedInAt = core.clock.now();
  await files.prepare().catch((error) => core.log.warn({ err: error }, 'could not make the sentinel folder'));
  await moveAll(core, failed, due);
  /** By entry, whether it is to be tried again: once a later one has been written, or at the next start. */
  const handled = new Map<string, boolean>();
  let health: 'sound' | 'failing' | 'mended' = 'sound';

  const isFileName = (entry: string): boolean => entry.includes('.');

  async function handle(entry: string): Promise<void> {
    const task = isFileName(entry) ? undefined : await readerOf(core).get(KEYS.task(entry));
    const work = task ? files?.write(sentinelName(task)) : isFileName(entry) ? files?.remove(entry) : undefined;
    handled.set(entry, false);
    try {
      await work;
      if (task && health === 'failing') health = 'mended';
    } catch (error) {
      core.log.warn({ task_id: entry, err: error }, `could not ${task ? 'write' : 'delete'} a sentinel`);
      handled.set(entry, task !== undefined);
      if (task) health = 'failing';
    }
  }

  async function handleDue(settles: boolean): Promise<void> {
    for (let isFull = true; isFull; ) {
      const entries = await core.store.list(due, BATCH);
      const fresh = entries.filter((entry) => !handled.has(entry));
      await Promise.all(fresh.map(handle));
      isFull = entries.length === BATCH;
      if (handled.size === 0 || !(settles || isFull)) return;
      await transact(core, due, async (tx) => {
        for (const [entry, hasFailed] of handled) {
          tx.index(due, entry, false);
          if (hasFailed) tx.index(failed, entry, true);
        }
      });
      handled.clear();
    }
  }

  let upcoming: Promise<void> | undefined;
  return {
    write: () =>
      (upcoming ??= core.locks('sentinels', () => {
        upcoming = undefined;
        return handleDue(false);
      })),
    async settle() {
      await core.locks('sentinels', async () => {
        await handleDue(true);
        if (health !== 'mended') return;
        await moveAll(core, failed, due);
        health = 'sound';
      });
      if (core.clock.now() < checkedInAt + CHECK_IN_MS) return;
      await checkIn(core, folder);
      checkedInAt = core.clock.now();
    },
  };
}
