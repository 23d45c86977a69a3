import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { asMiB, saturate, show } from './support/figures.ts';
import { type Era, fetchJson, fetchText, open, toolCall } from './support/http.ts';
import { type Daemon, startBridged } from './support/programs.ts';

const WAITS = 10_000;

async function untilOpen({ url }: Daemon, count: number): Promise<void> {
  while (!(await fetchText(`${url}/metrics`)).includes(`\nbridged_open_waits ${count}\n`)) await sleep(100);
}

export async function waits(): Promise<void> {
  for (const era of ['modern', 'legacy'] satisfies Era[]) {
    const daemon = await startBridged();
    const session = await daemon.hire('nobody');
    const { task_id } = await fetchJson(`${daemon.url}/sessions/${session}/messages`, { message: 'never', wait_s: 0 });
    const request = toolCall(era, 'bridge_wait', { task_ids: [task_id], wait_s: 280 });

    async function holding<T>(count: number, look: () => Promise<T>): Promise<T> {
      const held: IncomingMessage[] = [];
      let begun = 0;
      await saturate(
        50,
        async () => held.push(await open(`${daemon.url}/mcp`, ...request)),
        () => begun++ >= count,
      );
      await untilOpen(daemon, count);
      const seen = await look();
      for (const response of held) response.destroy();
      await untilOpen(daemon, 0);
      return seen;
    }

    await holding(200, daemon.usage);
    const before = await daemon.usage();
    const during = await holding(WAITS, daemon.usage);
    await sleep(1000);
    const left = await daemon.usage();
    const each = (kind: 'rss' | 'heapUsed'): string =>
      `${((during[kind] - before[kind]) / WAITS / 1024).toFixed(1)} KiB`;
    show(`${era}, each of ${WAITS}`, `${each('rss')} resident`, `${each('heapUsed')} of heap`);
    show(
      `${era}, kept afterwards`,
      `${asMiB(left.rss - before.rss)} resident`,
      `${asMiB(left.heapUsed - before.heapUsed)} of heap`,
    );
  }
}
