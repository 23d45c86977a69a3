// Real servers, as processes that a test can kill, pause and start again.
import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import which from 'which';

export const isListening = (port) =>
  new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1');
    socket.on('error', () => resolve(false)).on('connect', () => resolve(Boolean(socket.destroy())));
  });

/** Below the ports of outgoing connections, one of which could take it while its server is down. */
export async function freePort() {
  const port = randomInt(10_000, 30_000);
  return (await isListening(port)) ? freePort() : port;
}

/** It is ready once it listens on `port`, or where that is given, once it has printed `ready`. */
export async function serverIn(box, [program, ...args], { port, ready, env, cwd = box.project, stopWith = 'SIGTERM' }) {
  let child;
  let ended;
  const server = {
    output: '',
    pid: () => child.pid,
    async start() {
      server.output = '';
      child = spawn(program, args, { cwd, env: { ...box.env, ...env } });
      ended = once(child, 'exit');
      for (const stream of [child.stdout, child.stderr]) {
        stream.on('data', (data) => {
          server.output = (server.output + data).slice(-20_000);
        });
      }
      while (!(ready ? ready.test(server.output) : await isListening(port))) {
        if (child.exitCode !== null || child.signalCode) throw new Error(`${program} ended: ${server.output}`);
        await sleep(10);
      }
    },
    signal: (name) => child.kill(name),
    kill(name = 'SIGKILL') {
      child.kill(name);
      child.kill('SIGCONT');
      return ended;
    },
  };
  box.onCleanup(() => server.kill(stopWith));
  await server.start();
  return server;
}

export const REDIS = ['valkey-server', 'redis-server'].map((name) => which.sync(name, { nothrow: true })).find(Boolean);

export const noRedis = REDIS ? undefined : 'neither valkey-server nor redis-server is installed';

/** Valkey or Redis, set to lose nothing. `settings` may be a function of the port. */
export async function redisIn(box, settings = {}) {
  const port = await freePort();
  const all = {
    port,
    bind: '127.0.0.1',
    dir: mkdtempSync(join(box.dir, 'redis-')),
    save: '',
    appendonly: 'yes',
    appendfsync: 'always',
    ...(typeof settings === 'function' ? settings(port) : settings),
  };
  const args = Object.entries(all).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const server = await serverIn(box, [REDIS, ...args], { ready: /Ready to accept/ });
  const url = `redis://127.0.0.1:${port}`;
  async function call(...command) {
    const client = new Redis(url);
    return client.call(...command).finally(() => client.disconnect());
  }
  return { ...server, port, url, call, clients: async () => (await call('CLIENT', 'LIST')).trim().split('\n') };
}
