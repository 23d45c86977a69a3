// Times a blocking REST send, from the request to its result, against a daemon in its own process on the lmdb store.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

const WARM_UP = 200;
const ROUNDS = 1000;
const MODES = { attached: 'attached', headless: 'headless', tmux: 'terminal' };

const folder = mkdtempSync(join(tmpdir(), 'bridged-bench-'));
const token = crypto.randomUUID();
const worker = join(import.meta.dirname, 'instant-worker.mjs');
const tiers = Object.entries(MODES).map(([host, mode]) => [
  host,
  { host, agent: 'custom', base_url: 'none', command: [process.execPath, worker, mode] },
]);
const config = { state_dir: 'state', tmux: { socket: 'tmux' }, tiers: Object.fromEntries(tiers) };
writeFileSync(join(folder, 'bridged.yaml'), JSON.stringify(config));

const daemon = spawn(process.execPath, [join(import.meta.dirname, '../dist/bridged.js'), 'serve', '--port', '0'], {
  cwd: folder,
  env: { PATH: process.env.PATH, HOME: folder, BRIDGED_TOKEN: token },
  stdio: ['ignore', 'pipe', 'ignore'],
});
const [banner] = await once(createInterface({ input: daemon.stdout }), 'line');
const url: string = banner.replace('listening on ', '');

interface Answer {
  session?: string;
  token?: string;
  outcome?: string;
  error?: { message: string };
}

function call(method: string, path: string, body?: object): Promise<Answer> {
  return new Promise((resolve, reject) => {
    request(url + path, { method, headers: { authorization: `Bearer ${token}` } }, async (response) =>
      resolve(JSON.parse((await text(response)) || '{}')),
    )
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
}

async function measure(host: string): Promise<string> {
  const spawned = await call('POST', '/workers', { tier: host });
  if (spawned.error) return `skipped: ${spawned.error.message}`;
  const env = { BRIDGE_URL: url, BRIDGE_TOKEN: spawned.token };
  if (spawned.token) spawn(process.execPath, [worker, 'attached'], { env, stdio: 'ignore' });
  try {
    const times: number[] = [];
    for (let round = -WARM_UP; round < ROUNDS; round++) {
      const began = performance.now();
      const task = await call('POST', `/sessions/${spawned.session}/messages`, { message: 'ping' });
      if (task.outcome !== 'replied') throw new Error(`A round trip failed: ${JSON.stringify(task)}`);
      if (round >= 0) times.push(performance.now() - began);
    }
    times.sort((a, b) => a - b);
    const at = (share: number): string => `${times[Math.floor(ROUNDS * share)]?.toFixed(1)} ms`.padStart(8);
    return `p50 ${at(0.5)}   p99 ${at(0.99)}`;
  } finally {
    await call('DELETE', `/workers/${spawned.session}`);
  }
}

try {
  console.log(
    `${ROUNDS} round trips a host, on Node ${process.versions.node}, ${cpus().length} cores of ${cpus()[0]?.model}`,
  );
  for (const host of Object.keys(MODES)) console.log(host.padEnd(10), await measure(host));
} finally {
  daemon.kill();
  await once(daemon, 'close');
  rmSync(folder, { recursive: true, force: true });
}
