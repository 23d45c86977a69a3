import { join } from 'node:path';
import { after, asRatio, asTimes, percentiles, saturate, show } from './support/figures.ts';
import { type Era, fetchText, toolCall } from './support/http.ts';
import { launch, startBridged } from './support/programs.ts';

const CONNECTIONS = 32;
const TURNS = 4;
const TURN_MS = 2500;

export async function throughput(): Promise<void> {
  const daemon = await startBridged();
  const task_id = await daemon.roundTrip(await daemon.hire('says'));
  const view = await fetchText(`${daemon.url}/tasks/${task_id}`);
  const recipe = [
    process.execPath,
    '--import',
    import.meta.resolve('tsx'),
    join(import.meta.dirname, 'peers/standard-recipe.ts'),
  ];
  const { said: standardUrl } = await launch([...recipe, view], /(http\S+)/);

  for (const era of ['modern', 'legacy'] satisfies Era[]) {
    const request = toolCall(era, 'bridge_status', { task_id });
    const callTo = (url: string) => async (): Promise<void> => {
      const answer = await fetchText(`${url}/mcp`, ...request);
      if (!answer.includes('"outcome":"replied"')) throw new Error(answer);
    };
    const [ours, theirs]: [number[], number[]] = [[], []];
    for (let turn = -1; turn < TURNS; turn++) {
      for (const [url, times] of [
        [daemon.url, ours],
        [standardUrl, theirs],
      ] as const) {
        const took = await saturate(CONNECTIONS, callTo(url), after(TURN_MS));
        if (turn >= 0) times.push(...took);
      }
    }
    const rate = (times: number[]): string => `${Math.round((1000 * times.length) / (TURNS * TURN_MS))} calls/s`;
    show(`${era}, the standard recipe`, rate(theirs), asTimes(percentiles(theirs)));
    show(`${era}, bridged`, rate(ours), asTimes(percentiles(ours)), asRatio(ours.length, theirs.length));
  }
}
