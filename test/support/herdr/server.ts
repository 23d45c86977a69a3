import { mkdirSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { fakeHerdr } from './fake.ts';
import { realHerdr } from './real.ts';
import { exchange, serveLines } from './wire.ts';

/**
 * A herdr for one test: the fake with that protocol number, or else the real one. bridged reaches it through a relay,
 * which lists the requests and lets a test tamper with them.
 */
export async function startHerdr(box, { protocol, planted = {}, socket = join(box.dir, 'relay') } = {}) {
  const path = join(box.dir, 'c/herdr/herdr.sock');
  mkdirSync(join(path, '..'), { recursive: true });
  const env = { PATH: '/usr/bin:/bin', HOME: box.home, LANG: 'C.UTF-8', ...planted };
  const server = protocol ? fakeHerdr(path, protocol, env) : realHerdr(path, env);
  const ask = async (method, params = {}) =>
    (await exchange(path, `${JSON.stringify({ id: 'test', method, params })}\n`))[0];
  let relay;

  async function pass(line, client) {
    const request = JSON.parse(line);
    herdr.requests.push(request);
    const tampered = herdr.tamper?.(request, () => ask(request.method, request.params), client);
    if (tampered) {
      const reply = await Promise.resolve(tampered).catch(() => undefined);
      return client.end(reply ? `${JSON.stringify(reply)}\n` : '');
    }
    const upstream = connect(path).on('error', () => client.destroy());
    upstream.write(`${line}\n`);
    upstream.pipe(client.on('close', () => upstream.destroy()));
  }

  const herdr = {
    path,
    settings: { herdr: { socket } },
    requests: [],
    /** Set it to `(request, forward, socket) => reply`. With nothing returned, the request goes through. */
    tamper: undefined,
    async call(method, params) {
      const { result, error } = await ask(method, params);
      if (error) throw new Error(`${method}: ${JSON.stringify(error)}`);
      return result;
    },
    panes: async () => (await herdr.call('pane.list')).panes.map(({ pane_id }) => pane_id),
    screen: async (pane_id) => (await herdr.call('pane.read', { pane_id, source: 'visible' })).read.text,
    async start() {
      await server.start();
      relay = await serveLines(socket, pass);
    },
    async stop() {
      if (!relay) return;
      await relay.close();
      relay = undefined;
      await server.stop();
    },
  };
  await herdr.start();
  box.onCleanup(herdr.stop);
  return herdr;
}

/** The real herdr, as the suite of a real agent needs it. */
export async function herdrForAgents(box, planted) {
  const herdr = await startHerdr(box, { planted });
  return {
    ...herdr,
    type: (pane_id, text) => herdr.call('pane.send_text', { pane_id, text }),
    status: async (pane_id) => (await herdr.call('pane.get', { pane_id })).pane.agent_status,
  };
}
