import { join } from 'node:path';
import { after, asRatio, asTimes, percentiles, saturate, show } from './support/figures.ts';
import { type Era, fetchText, toolCall } from './support/http.ts';
import { launch, startBridged } from './support/programs.ts';

const CONNECTIONS = 32;
const WARM_TURNS = 2;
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
    const contenders = Object.entries({
      'the standard recipe': `${standardUrl}/standard`,
      'that, with its schemas built once': `${standardUrl}/hoisted`,
      bridged: daemon.url,
    }).map(([name, url]) => ({ name, call: callTo(url), times: [] as number[] }));
    for (let turn = -WARM_TURNS; turn < TURNS; turn++) {
      for (const { call, times } of contenders) {
        const took = await saturate(CONNECTIONS, call, after(TURN_MS));
        if (turn >= 0) times.push(...took);
      }
    }
    for (const { name, times } of contenders) {
      const rate = `${Math.round((1000 * times.length) / (TURNS * TURN_MS))} calls/s`;
      show(
        `${era}, ${name}`,
        rate,
        asTimes(percentiles(times)),
        asRatio(times.length, Number(contenders[0]?.times.length)),
      );
    }
  }
}
