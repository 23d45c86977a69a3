// Runs inside a sandbox, as `relay.mjs SOCKETS PROGRAM ARGUMENTS…`. The sandbox has a loopback of its own, so this listens
// there on each port that has a socket, passes connections on to the daemon, and then starts the program.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { constants } from 'node:os';
import { join } from 'node:path';
import { splice } from './splice.ts';

const [sockets = '', program = '', ...args] = process.argv.slice(2);

const listening = readdirSync(sockets).map((port) => {
  const options = { allowHalfOpen: true, noDelay: true };
  const server = createServer(options, (client) =>
    splice(client, connect({ path: join(sockets, port), allowHalfOpen: true })),
  );
  return once(server.listen(Number(port), '127.0.0.1'), 'listening');
});
await Promise.all(listening);

// The program gets these too, from its terminal or from the daemon, and decides whether to exit.
for (const signal of ['SIGINT', 'SIGQUIT', 'SIGTERM']) process.on(signal, () => {});

const env = Object.fromEntries(
  Object.entries(process.env).map(([name, value]) => [name.replace(/^RELAYED_(?=NODE_)/, ''), value]),
);

spawn(program, args, { env, stdio: 'inherit' })
  .on('exit', (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code))
  .on('error', (error) => {
    console.error(
      `${program} could not be run in the sandbox: ${error.message}. If it is installed, add its folder to sandbox.read.`,
    );
    process.exit(127);
  });
