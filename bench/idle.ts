import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { open } from 'lmdb';
import { show } from './support/figures.ts';
import { type Daemon, hireEight, startBridged } from './support/programs.ts';

/** V8 shrinks its heap once, some seconds after a process falls quiet. */
const SETTLE_MS = 30_000;
const IDLE_MS = 30_000;
const KINDS = { says: 'headless', tmux: 'in tmux', claude: 'in tmux, with a status to watch' };

async function stateOf({ folder }: Daemon): Promise<{ commits: number; records: Map<string, string> }> {
  const db = open<string, string>({ path: join(folder, 'state/store'), readOnly: true, encoding: 'string' });
  const records = new Map([...db.getRange()].map(({ key, value }) => [key, value]));
  const { lastTxnId } = db.getStats() as { lastTxnId: number };
  await db.close();
  return { commits: lastTxnId, records };
}

async function idleWith(tier: keyof typeof KINDS): Promise<void> {
  const daemon = await startBridged();
  for (const session of await hireEight(daemon, tier)) if (tier !== 'claude') await daemon.roundTrip(session);
  await sleep(SETTLE_MS);
  const [before, { cpuMs }] = [await stateOf(daemon), await daemon.usage(false)];
  await sleep(IDLE_MS);
  const share = ((await daemon.usage(false)).cpuMs - cpuMs) / IDLE_MS;
  const { commits, records } = await stateOf(daemon);
  const changed = [...records].flatMap(([key, value]) => (before.records.get(key) === value ? [] : key));
  const writes = `${commits - before.commits} commits in ${IDLE_MS / 1000} s, which changed ${changed.join(', ')}`;
  show(`eight ${KINDS[tier]}`, `${(100 * share).toFixed(2)}% of a core`, writes);
}

export const idle = async (): Promise<void> =>
  void (await Promise.all([idleWith('says'), idleWith('tmux'), idleWith('claude')]));
