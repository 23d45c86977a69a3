// How long a delegation takes to begin, to be set up, and to be applied.
import { readFileSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { asRatio, percentiles, show, timed } from './support/figures.ts';
import { fetchJson, fetchText, toolCall } from './support/http.ts';
import { AGENT, type Daemon, newFolder, startBridged, TIERS } from './support/programs.ts';
import { proxiedTier, startGateway } from './support/proxied.ts';
import { git, manyFiles, newRepository, writeFiles } from './support/repository.ts';

const WORKING = { isolation: 'worktree', base: 'working' };
const ROUNDS = 5;

const median = (ms: number[]): number => percentiles(ms).p50;
const asMs = (ms: number): string => `${ms.toFixed(0)} ms`;

async function delegate(daemon: Daemon, target: string, task = 'ping'): Promise<Record<string, string>> {
  const answer = await fetchText(
    `${daemon.url}/mcp`,
    ...toolCall('modern', 'bridge_delegate', { target, task, wait_s: 280 }),
  );
  const ended = JSON.parse(/\{.*"result".*\}/.exec(answer)?.[0] ?? '{}').result?.structuredContent;
  if (ended?.status !== 'done') throw new Error(`A delegation failed: ${answer}`);
  await daemon.idle();
  return ended;
}

/** The agent's result is the time of its first model call, less the time that it took to start. */
async function timeToBegin(daemon: Daemon, tier: string): Promise<number> {
  const began = Date.now();
  return Number((await delegate(daemon, tier)).result) - began;
}

export async function begin(): Promise<void> {
  const folder = newRepository(manyFiles(20_000));
  for (let at = 0; at < 10; at++)
    writeFiles(folder, { [`part${at}/${at}.txt`]: 'edited\n', [`new/${at}.txt`]: 'new\n' });
  const plain = { ...proxiedTier(await startGateway(), 'calls'), ...WORKING, apply: true };
  const tiers = { plain, boxed: { ...plain, permissions: 'auto', deny_read: ['.env*'] } };
  const daemon = await startBridged({ tiers, state_dir: newFolder() }, [], folder);
  const ms = { git: [] as number[], plain: [] as number[], boxed: [] as number[] };
  for (let round = 0; round <= ROUNDS; round++) {
    const path = newFolder();
    ms.git.push(await timed(async () => git(folder, 'worktree', 'add', '--detach', path)));
    git(folder, 'worktree', 'remove', path);
    for (const tier of ['plain', 'boxed'] as const) ms[tier].push(await timeToBegin(daemon, tier));
  }
  const [bare = 0, without = 0, boxed = 0] = Object.values(ms).map((all) => median(all.slice(1)));
  show('git worktree add', asMs(bare));
  show('to the first model call', asMs(without), asRatio(without, bare));
  show('the same in a sandbox, with deny_read', asMs(boxed), asRatio(boxed, bare));
}

/** Installs this project's own packages from npm's cache, which is the least that a first set-up can take. */
export async function setup(): Promise<void> {
  const read = (name: string): string => readFileSync(join(import.meta.dirname, '..', name), 'utf8');
  const folder = newRepository({
    'package.json': read('package.json'),
    'package-lock.json': read('package-lock.json'),
  });
  const none = { ...proxiedTier(await startGateway(), 'calls'), ...WORKING };
  const cache = process.env.npm_config_cache ?? join(homedir(), '.npm');
  const registry = process.env.npm_config_registry ? ['--registry', process.env.npm_config_registry] : [];
  const runs = {
    ...none,
    setup: ['npm', 'ci', '--offline', '--ignore-scripts', '--no-audit', '--cache', cache, ...registry],
  };
  const state_dir = newFolder();
  const tiers = { none, runs, reuses: { ...runs, setup_inputs: ['package.json', 'package-lock.json'] } };
  const daemon = await startBridged({ tiers, state_dir }, [], folder);
  const ms = { none: [] as number[], runs: [] as number[], first: [] as number[], second: [] as number[] };
  for (let round = 0; round < 5; round++) {
    rmSync(join(state_dir, 'setups'), { recursive: true, force: true });
    for (const [name, times] of Object.entries(ms))
      times.push(await timeToBegin(daemon, name in tiers ? name : 'reuses'));
  }
  const [always = 0, first = 0, second = 0] = [ms.runs, ms.first, ms.second].map(
    (all) => median(all) - median(ms.none),
  );
  show('with no setup_inputs', asMs(always));
  show('the first', asMs(first));
  show('the second', asMs(second), `${asRatio(second, first)} the first`, `${asRatio(second, always)} with none`);
}

export async function apply(): Promise<void> {
  const writes = { ...TIERS.says, command: [process.execPath, AGENT, 'writes'], ...WORKING };
  const daemon = await startBridged({ tiers: { writes }, state_dir: newFolder() }, [], newRepository(manyFiles(2000)));
  const sizes = [];
  for (const count of [200, 2000]) {
    const { task_id } = await delegate(daemon, 'writes', `edit ${count} files`);
    sizes.push({ count, url: `${daemon.url}/tasks/${task_id}`, ms: [] as number[] });
  }
  for (let round = 0; round < ROUNDS; round++) {
    for (const { count, url, ms } of sizes) {
      const work = async (): Promise<void> => {
        const { diff = '' } = await fetchJson(`${url}/diff`);
        if (diff.match(/^diff --git/gm)?.length !== count) throw new Error(`The diff is not of ${count} files.`);
        await fetchText(`${url}/apply`, {});
      };
      ms.push(await timed(work));
      await fetchText(`${url}/undo`, {});
    }
  }
  const [few = 0, many = 0] = sizes.map(({ ms }) => median(ms));
  show('diff and apply of 200 files', asMs(few));
  show('of 2,000', asMs(many), asRatio(many, few));
}
