import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { exchange } from './wire.ts';

export const noHerdr = process.env.HERDR_BIN ? undefined : 'HERDR_BIN does not name a herdr';

/** A private server of the herdr that HERDR_BIN names, with its socket at `path` and all its files beside that. */
export function realHerdr(path, env) {
  const folder = dirname(path);
  // It checks for updates with curl, and the oldest cannot be told not to.
  mkdirSync(join(folder, 'bin'));
  writeFileSync(join(folder, 'bin/curl'), '#!/bin/sh\nexit 7\n', { mode: 0o755 });
  writeFileSync(join(folder, 'config.toml'), 'onboarding = false\n[ui.sound]\nenabled = false\n');
  const own = {
    ...env,
    PATH: `${folder}/bin:/usr/bin:/bin`,
    XDG_CONFIG_HOME: dirname(folder),
    SHELL: '/bin/sh',
    HERDR_SOCKET_PATH: path,
    HERDR_CONFIG_PATH: join(folder, 'config.toml'),
  };
  const ask = (method) => exchange(path, `${JSON.stringify({ id: '1', method, params: {} })}\n`).catch(() => []);
  let ended;
  return {
    async start() {
      ended = once(spawn(process.env.HERDR_BIN, ['server'], { env: own, cwd: folder, stdio: 'ignore' }), 'exit');
      await expect.poll(() => ask('workspace.list')).toMatchObject([{ result: {} }]);
    },
    async stop() {
      await ask('server.stop');
      await ended;
    },
  };
}
