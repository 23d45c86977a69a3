import { percentiles, show, timed } from './support/figures.ts';
import { fetchJson, fetchText } from './support/http.ts';
import { AGENT, startBridged, TIERS } from './support/programs.ts';
import { manyFiles, newRepository } from './support/repository.ts';

const [WARM_UP, ROUNDS] = [3, 21];
const FILES = 1000;
const CLOCK = { ...TIERS.says, command: [process.execPath, AGENT, 'clock'], isolation: 'worktree' };
const KINDS = { headless: TIERS.says, tmux: TIERS.tmux, worktree: CLOCK };

export async function sandbox(): Promise<void> {
  const tiers = Object.entries(KINDS).flatMap(([kind, tier]) => [
    [kind, tier],
    [`${kind}-boxed`, { ...tier, sandbox: true, deny_read: ['.env*'] }],
  ]);
  const { url, roundTrip, idle } = await startBridged(
    { tiers: Object.fromEntries(tiers) },
    [],
    newRepository({ ...manyFiles(FILES), '.env': '' }),
  );

  async function start(tier: string): Promise<number> {
    let session = '';
    const ms = await timed(async () => {
      ({ session = '' } = await fetchJson(`${url}/workers`, { tier }));
      await roundTrip(session);
    });
    await fetchText(`${url}/workers/${session}`, undefined, {}, 'DELETE');
    return ms;
  }
  async function delegate(target: string): Promise<{ prompted: number; ended: number }> {
    const began = Date.now();
    const task = await fetchJson(`${url}/delegations`, { target, task: 'ping' });
    if (task.status !== 'done') throw new Error(`A delegation failed: ${JSON.stringify(task)}`);
    return { prompted: Number(task.result) - began, ended: Date.now() - began };
  }

  const measures: [name: string, tier: string, run: (tier: string) => Promise<number>][] = [
    ['a headless start', 'headless', start],
    ['a start in tmux', 'tmux', start],
    ['a start in a worktree', 'worktree', async (tier) => (await delegate(tier)).prompted],
    ['a whole delegation in a worktree', 'worktree', async (tier) => (await delegate(tier)).ended],
  ];
  for (const [name, kind, run] of measures) {
    const times: [number[], number[]] = [[], []];
    for (let round = 0; round < WARM_UP + ROUNDS; round++)
      for (const [at, tier] of [kind, `${kind}-boxed`].entries()) {
        times[at]?.push(await run(tier));
        await idle();
      }
    const [plain = 0, boxed = 0] = times.map((all) => percentiles(all.slice(WARM_UP)).p50);
    show(
      name,
      `${plain.toFixed(0)} ms without`,
      `${boxed.toFixed(0)} ms with`,
      `${(boxed - plain).toFixed(0)} ms more`,
    );
  }
}
