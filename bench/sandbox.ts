import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { percentiles, show, timed } from './support/figures.ts';
import { fetchJson, fetchText } from './support/http.ts';
import { AGENT, newFolder, startBridged, TIERS } from './support/programs.ts';

const [WARM_UP, ROUNDS] = [3, 21];
const FILES = 1000;
/** A worker's clean-up must not count against the next start. */
const REST_MS = 100;
const CLOCK = { ...TIERS.says, command: [process.execPath, AGENT, 'clock'], isolation: 'worktree' };
const KINDS = { headless: TIERS.says, tmux: TIERS.tmux, worktree: CLOCK };

function newRepository(): string {
  const folder = newFolder();
  for (let at = 0; at < FILES; at++) {
    mkdirSync(join(folder, `part${at % 50}`), { recursive: true });
    writeFileSync(join(folder, `part${at % 50}/${at}.txt`), `${at}\n`);
  }
  writeFileSync(join(folder, '.gitignore'), 'state\ntmux\nbridged.yaml\n.env\n');
  writeFileSync(join(folder, '.env'), '');
  for (const args of [
    ['init'],
    ['add', '.'],
    ['-c', 'user.name=bench', '-c', 'user.email=bench@example.invalid', 'commit', '-m', 'Files'],
  ])
    execFileSync('git', args, { cwd: folder, stdio: 'ignore' });
  return folder;
}

export async function sandbox(): Promise<void> {
  const tiers = Object.entries(KINDS).flatMap(([kind, tier]) => [
    [kind, tier],
    [`${kind}-boxed`, { ...tier, sandbox: true, deny_read: ['.env*'] }],
  ]);
  const { url, roundTrip } = await startBridged({ tiers: Object.fromEntries(tiers) }, [], newRepository());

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
        while (String(await fetchText(`${url}/workers`)).includes('"tier"')) await sleep(REST_MS);
        await sleep(REST_MS);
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
