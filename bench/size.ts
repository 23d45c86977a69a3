import { readFileSync, writeFileSync } from 'node:fs';
import { asMiB, asRatio, asTimes, interleave, percentiles, show } from './support/figures.ts';
import { startBridged } from './support/programs.ts';

async function senderOf(bytes: number): Promise<{ send(): Promise<unknown>; peak(): Promise<number> }> {
  const daemon = await startBridged();
  const session = await daemon.hire('says');
  const message = 'Forty bytes of a task, and a line end.\n'.repeat(bytes / 40);
  const send = (): Promise<unknown> => daemon.roundTrip(session, message);
  const proc = `/proc/${daemon.child.pid}`;
  const highest = (): number => 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`${proc}/status`, 'utf8'))?.[1]);
  for (let round = 0; round < 200; round++) await daemon.roundTrip(session);
  return {
    send,
    /** How far its first such message raises the daemon's resident memory, at the most. */
    async peak() {
      await daemon.usage();
      writeFileSync(`${proc}/clear_refs`, '5');
      const before = highest();
      await send();
      return highest() - before;
    },
  };
}

export async function size(): Promise<void> {
  const peaks: Record<'small' | 'large', number[]> = { small: [], large: [] };
  for (const _ of [1, 2, 3]) {
    peaks.small.push(await (await senderOf(400_000)).peak());
    peaks.large.push(await (await senderOf(4_000_000)).peak());
  }
  const [little, much] = [percentiles(peaks.small).p50, percentiles(peaks.large).p50];
  const { small, large } = await interleave(50, {
    small: (await senderOf(400_000)).send,
    large: (await senderOf(4_000_000)).send,
  });
  show('400 kB', asTimes(small), asMiB(little));
  show(
    '4 MB',
    asTimes(large),
    asMiB(much),
    `${asRatio(large.p50, small.p50)} the time`,
    `${asRatio(much, little)} the memory`,
  );
}
