import { join } from 'node:path';
import { storeWithTasks } from '../test/support/many-tasks.ts';
import { asRatio, asTimes, interleave, percentiles, show } from './support/figures.ts';
import { fetchText } from './support/http.ts';
import { newFolder, startBridged, stop } from './support/programs.ts';

const STARTS = 15;

/** A project folder whose store holds so many finished tasks. They are unread, so all are in the outstanding list. */
async function folderWith(count: number): Promise<{ folder: string; ids: string[] }> {
  const folder = newFolder();
  return { folder, ids: await storeWithTasks(join(folder, 'state/store'), count) };
}

async function callsOn({
  folder,
  ids,
}: Awaited<ReturnType<typeof folderWith>>): Promise<Record<string, () => Promise<unknown>>> {
  const { url, hire, roundTrip } = await startBridged({}, [], folder);
  const session = await hire('says');
  let at = 0;
  return {
    list: () => fetchText(`${url}/tasks?limit=100`),
    send: () => roundTrip(session),
    status: () => fetchText(`${url}/tasks/${ids[(at++ * 7919) % ids.length]}`),
  };
}

export async function scale(): Promise<void> {
  const [small, large] = [await folderWith(1000), await folderWith(100_000)];
  const starts: number[] = [];
  while (starts.length < STARTS) {
    const began = performance.now();
    const { child } = await startBridged({}, [], large.folder);
    starts.push(performance.now() - began);
    await stop(child);
  }
  show('start to `listening`, with 100,000', asTimes(percentiles(starts)));

  const [onSmall, onLarge] = [await callsOn(small), await callsOn(large)];
  for (const [name, call] of Object.entries(onSmall)) {
    const { few, many } = await interleave(500, { few: call, many: onLarge[name] as typeof call }, 2);
    show(`${name}, with 1,000`, asTimes(few));
    show(`${name}, with 100,000`, asTimes(many), asRatio(many.p50, few.p50));
  }
}
