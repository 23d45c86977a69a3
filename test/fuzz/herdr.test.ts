import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { HerdrError, herdrClient } from '../../src/adapters/hosts/herdr/client.ts';
import { RESULTS } from '../../src/adapters/hosts/herdr/schema.ts';
import { jsonSchemaOf } from '../../src/handlers/json-schema.ts';
import { cappedDaemon, fuzz } from '../support/fuzz/daemon.ts';
import {
  damage,
  damaged,
  edit,
  edited,
  jsonOf,
  mostly,
  orNearly,
  seldom,
  text,
  valid,
} from '../support/fuzz/values.ts';
import { startHerdr } from '../support/herdr/server.ts';
import { serveLines } from '../support/herdr/wire.ts';
import { checkedFetch } from '../support/openapi.ts';
import { propertyTimeout } from '../support/property.ts';
import { isRunning, OWNER_TOKEN, sandbox } from '../support/sandbox.ts';

const failure = fc.record({ error: fc.record({ code: text, message: mostly(text, fc.constant('<long>')) }) });

test('any bytes from herdr give a result or a short error that names herdr', { timeout: propertyTimeout }, async () => {
  const box = sandbox();
  let bytes;
  const server = await serveLines(join(box.dir, 'mock'), (_, socket) => socket.end(bytes));
  box.onCleanup(server.close);
  const herdr = herdrClient(join(box.dir, 'mock'));
  const replies = Object.entries(RESULTS).map(([method, schema]) =>
    fc.tuple(
      fc.constant(method),
      orNearly(mostly(fc.record({ result: valid(jsonSchemaOf(schema)) }), failure)),
      seldom(damage),
    ),
  );
  const read = new Set();
  await fuzz(fc.oneof(...replies), [500, 10_000], async ([method, reply, harm]) => {
    bytes = damaged(`${jsonOf(reply)}\n`, harm);
    const outcome = await herdr.call(method).catch((error) => error);
    if (!(outcome instanceof Error)) {
      // A result goes into the store and into answers, so it must be the same after a trip through JSON.
      expect(
        JSON.stringify(outcome, (_, value) =>
          typeof value === 'number' ? Number.isFinite(value) || 'not finite' : value,
        ),
      ).not.toContain('not finite');
      return void read.add(method);
    }
    expect(outcome).toBeInstanceOf(HerdrError);
    expect(outcome.message).toMatch(/^herdr /);
    expect(outcome.message.length).toBeLessThan(1100);
  });
  expect([...read].sort()).toEqual(Object.keys(RESULTS).sort());
});

const tamperings = fc.array(
  fc.record({ method: fc.constantFrom(...Object.keys(RESULTS)), change: edit, harm: seldom(damage) }),
  { minLength: 3, maxLength: 6 },
);

test.each([16, 20])(
  'a herdr of protocol %i that garbles its answers leaves no process behind',
  { timeout: propertyTimeout },
  async (protocol) => {
    const box = sandbox();
    const herdr = await startHerdr(box, { protocol });
    await herdr.call('workspace.create', { label: 'mine', cwd: box.home, focus: true });
    const daemon = await cappedDaemon(
      { ...herdr.settings, worker: { placement: 'pane' }, tiers: { echo: box.scripted('herdr') } },
      box,
    );
    const { fetch } = checkedFetch();
    async function call(method, path, body) {
      const init = { method, body: JSON.stringify(body), headers: { authorization: `Bearer ${OWNER_TOKEN}` } };
      const response = await fetch(daemon.url + path, init);
      expect(response.status, `${method} ${path} got ${await response.text()}`).not.toBe(500);
    }
    await fuzz(tamperings, [2, 25], async (planned) => {
      const left = [...planned];
      herdr.tamper = ({ method }, forward, socket) => {
        const at = left.findIndex((one) => one.method === method);
        if (at < 0) return undefined;
        const [{ change, harm }] = left.splice(at, 1);
        return forward().then(
          (reply) =>
            new Promise((written) =>
              socket.write(damaged(`${jsonOf(edited(reply, change))}\n`, harm), () => written()),
            ),
        );
      };
      for (const name of ['one', 'two']) await call('POST', '/workers', { tier: 'echo', name });
      await call('POST', '/sessions/two/messages', { message: 'm', wait_s: 0.5 });
      for (const path of ['/sessions', '/agents', '/healthz']) await call('GET', path);
      await call('POST', '/sessions/two/focus');
      await call('DELETE', '/workers/two');
      herdr.tamper = undefined;
      await daemon.expectWell();
      await expect
        .poll(async () => [(await daemon.get('/workers')).body.sessions, box.journal('started').filter(isRunning)])
        .toEqual([[], []]);
    });
  },
);
