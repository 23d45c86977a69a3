import { Redis } from 'ioredis';
import { freePort, REDIS } from '../test/support/servers.ts';
import { after, asTimes, percentiles, saturate, show } from './support/figures.ts';
import { type Daemon, hireEight, launch, startBridged } from './support/programs.ts';

const LOAD_MS = 15_000;
const TEXT = 'x'.repeat(1000);

/** Saturates eight workers, and shows what each task cost each of the processes that `cpuMs` can read. */
async function load(name: string, door: Daemon, cpuMs: Record<string, () => Promise<number>>): Promise<number> {
  const sessions = await hireEight(door, 'replies');
  const send = (lane: number): Promise<unknown> => door.roundTrip(String(sessions[lane % 8]), TEXT);
  const read = (): Promise<number[]> => Promise.all(Object.values(cpuMs).map((spent) => spent()));
  const warmUp = await saturate(16, send, after(LOAD_MS));
  const before = await read();
  const times = await saturate(16, send, after(LOAD_MS));
  const each = (await read()).map((ms, at) => ((ms - Number(before[at])) / times.length).toFixed(2));
  show(name, `${Math.round((1000 * times.length) / LOAD_MS)} tasks/s`, asTimes(percentiles(times)));
  show('  CPU for a task', ...Object.keys(cpuMs).map((part, at) => `${part} ${each[at]} ms`));
  return warmUp.length + times.length;
}

const cpuOf = (daemon: Daemon) => async (): Promise<number> => (await daemon.usage(false)).cpuMs;

export async function capacity(): Promise<void> {
  const alone = await startBridged();
  await load('one process, on lmdb', alone, { daemon: cpuOf(alone) });

  if (!REDIS) throw new Error('Install valkey-server or redis-server first.');
  const port = await freePort();
  const durable = ['--save', '', '--appendonly', 'yes', '--appendfsync', 'always'];
  await launch([REDIS, '--port', String(port), '--bind', '127.0.0.1', ...durable], /Ready to accept/);
  const redis = new Redis(port, '127.0.0.1');
  const info = async (field: string): Promise<number> =>
    Number(new RegExp(`^${field}:(.*)`, 'm').exec(await redis.info())?.[1]);
  const storage = { url: `redis://127.0.0.1:${port}` };
  const api = await startBridged({ storage }, ['--role', 'api']);
  const runner = await startBridged({ storage, server: { public_url: api.url } }, ['--role', 'runner']);
  const store = async (): Promise<number> => 1000 * ((await info('used_cpu_sys')) + (await info('used_cpu_user')));
  const tasks = await load(`a replica, a runner and ${REDIS.split('/').at(-1)}`, api, {
    api: cpuOf(api),
    runner: cpuOf(runner),
    store,
  });
  await redis.del('bridged:~feed');
  show("  the store's memory for a task of 1 kB", `${((await info('used_memory')) / tasks / 1000).toFixed(1)} kB`);
  redis.disconnect();
}
