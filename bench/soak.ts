import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { asMiB, saturate, show } from './support/figures.ts';
import { hireEight, startBridged } from './support/programs.ts';

const TASKS = 1_000_000;
const STRETCH = 100_000;

export async function soak(): Promise<void> {
  const daemon = await startBridged({ tasks: { ttl: '10s', activity_ttl: '10s' } });
  const sessions = await hireEight(daemon, 'says');
  const state = join(daemon.folder, 'state');
  for (let done = STRETCH; done <= TASKS; done += STRETCH) {
    const began = performance.now();
    let sent = 0;
    await saturate(
      16,
      (lane) => daemon.roundTrip(String(sessions[lane % 8])),
      () => sent++ >= STRETCH,
    );
    const rate = `${Math.round((1000 * STRETCH) / (performance.now() - began))} tasks/s`;
    const { rss, heapUsed } = await daemon.usage();
    const store = `store ${asMiB(statSync(join(state, 'store/data.mdb')).size)}`;
    const sentinels = `${readdirSync(join(state, 'logs/async')).length} sentinels`;
    show(`after ${done} tasks`, `heap ${asMiB(heapUsed)}`, `resident ${asMiB(rss)}`, store, sentinels, rate);
  }
}
