// The processes that are measured. All of them, and their files, go when their measure is over.
import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fetchJson, fetchText, TOKEN } from './http.ts';

export const AGENT = join(import.meta.dirname, 'agent.mjs');
export const BUILT = join(import.meta.dirname, '../../dist/bridged.js');
export const LAST_RELEASE = join(import.meta.dirname, '../peers/last-release/dist/bridged.js');
const PROBED = ['--expose-gc', '--import', join(import.meta.dirname, 'probe.mjs')];

const REST_MS = 100;

const cleanups: (() => unknown)[] = [];

export const onCleanUp = (cleanup: () => unknown): void => void cleanups.push(cleanup);

export async function cleanUp(): Promise<void> {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
}

export function newFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'bridged-bench-'));
  cleanups.push(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function stop(child: ChildProcess): Promise<void> {
  if (child.exitCode === null && child.kill()) await once(child, 'exit');
}

/** Starts it with no more environment than it is given, and waits for it to print what `ready` matches. */
export function launch(
  [program = '', ...args]: string[],
  ready: RegExp,
  { cwd = newFolder(), env }: Pick<SpawnOptions, 'env'> & { cwd?: string } = {},
): Promise<{ child: ChildProcess; said: string }> {
  const child = spawn(program, args, {
    cwd,
    env: { PATH: process.env.PATH, HOME: cwd, ...env },
    stdio: ['ignore', 'pipe', 'ignore', 'ipc'],
  });
  cleanups.push(() => stop(child));
  return new Promise((resolve, reject) => {
    child.on('error', reject).on('exit', () => reject(new Error(`${program} ${args.join(' ')} ended at its start.`)));
    child.stdout?.on('data', (data) => {
      const found = ready.exec(String(data));
      if (found) resolve({ child, said: found[1] ?? '' });
    });
  });
}

export type Usage = NodeJS.MemoryUsage & { cpuMs: number };

export interface Daemon {
  url: string;
  folder: string;
  child: ChildProcess;
  usage(collect?: boolean): Promise<Usage>;
  /** Resolves once all workers have gone, so that their clean-up counts against nothing. */
  idle(): Promise<void>;
  hire(tier: keyof typeof TIERS): Promise<string>;
  roundTrip(session: string, message?: string): Promise<string>;
}

const tier = (host: string, mode: string): object => ({
  host,
  agent: 'custom',
  base_url: 'none',
  command: [process.execPath, AGENT, mode],
  reply: mode === 'says' ? 'final_message' : 'bridge_reply',
});

export const TIERS = {
  says: tier('headless', 'says'),
  replies: tier('headless', 'replies'),
  tmux: tier('tmux', 'terminal'),
  claude: {
    host: 'tmux',
    agent: 'claude',
    base_url: 'http://127.0.0.1:9',
    command: [process.execPath, AGENT, 'claude'],
  },
  nobody: { host: 'attached' },
};

/** The built daemon, with its defaults: on lmdb, with its log and its sentinels. */
export async function startBridged(
  settings: object = {},
  flags: string[] = [],
  folder = newFolder(),
  built = BUILT,
): Promise<Daemon> {
  const config = { state_dir: 'state', tmux: { socket: 'tmux' }, tiers: TIERS, ...settings };
  writeFileSync(join(folder, 'bridged.yaml'), JSON.stringify(config));
  const command = [process.execPath, ...PROBED, built, 'serve', '--port', '0', ...flags];
  const { child, said: url } = await launch(command, /listening on (\S+)/, {
    cwd: folder,
    env: { BRIDGED_TOKEN: TOKEN, HOME: newFolder() },
  });
  return {
    url,
    folder,
    child,
    async usage(collect = true) {
      child.send(collect);
      return (await once(child, 'message'))[0];
    },
    async idle() {
      do await sleep(REST_MS);
      while ((await fetchText(`${url}/workers`)).includes('"tier"'));
    },
    async hire(tier) {
      const { session = '' } = await fetchJson(`${url}/workers`, { tier });
      cleanups.push(() => fetchText(`${url}/workers/${session}`, undefined, {}, 'DELETE'));
      return session;
    },
    async roundTrip(session, message = 'ping') {
      const task = await fetchJson(`${url}/sessions/${session}/messages`, { message });
      if (task.result !== 'ok') throw new Error(`A round trip failed: ${JSON.stringify(task)}`);
      return String(task.task_id);
    },
  };
}

export const hireEight = (daemon: Daemon, tier: keyof typeof TIERS): Promise<string[]> =>
  Promise.all(Array.from({ length: 8 }, () => daemon.hire(tier)));
