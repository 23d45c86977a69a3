import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { startBridge } from '../../../support/bridge.ts';
import { startHerdr } from '../../../support/herdr/server.ts';
import { sandbox } from '../../../support/sandbox.ts';

test.each([
  ['home/.config/herdr/herdr.sock', () => ({})],
  ['home/.config/herdr/herdr.sock', () => ({ HERDR_SESSION: 'default' })],
  ['x/herdr/sessions/work/herdr.sock', (dir) => ({ XDG_CONFIG_HOME: join(dir, 'x'), HERDR_SESSION: 'work' })],
  ['given', (dir) => ({ HERDR_SOCKET_PATH: join(dir, 'given'), HERDR_SESSION: 'work' })],
])('with no herdr.socket, herdr is found at %s', async (path, envIn) => {
  const box = sandbox();
  const socket = join(box.dir, path);
  mkdirSync(dirname(socket), { recursive: true });
  await startHerdr(box, { protocol: 20, socket });
  const bridge = await startBridge({}, { box, env: envIn(box.dir) });
  expect((await bridge.get('/healthz')).body.hosts.herdr).toEqual({ available: true, version: '0.8.2', protocol: 20 });
});
