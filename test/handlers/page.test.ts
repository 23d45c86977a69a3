import { expect, test } from 'vitest';
import { bridgeWithTask } from '../support/bridge.ts';
import { refusal } from '../support/client.ts';

const codeOf = async (bridge) => new URL((await bridge.post('/ui/links')).body.url).hash.slice(1);
const redeem = (bridge, code) => bridge.as(code).post('/ui/sessions');
const UNAUTHORIZED = refusal(401, 'unauthorized');

test('a link opens one session, which reads nothing for the lead, makes no link, and ends', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const [code, late] = [await codeOf(bridge), await codeOf(bridge)];
  expect(await bridge.as(code).get('/tasks')).toEqual(UNAUTHORIZED);
  const tries = await Promise.all([redeem(bridge, code), redeem(bridge, code)]);
  expect(tries.map(({ status }) => status).sort()).toEqual([201, 401]);
  const page = bridge.as(tries.find(({ body }) => body.token).body.token);

  await worker.reply(id, 'the result');
  expect((await page.task(id)).result).toBe('the result');
  expect((await bridge.get('/tasks')).body.tasks).toHaveLength(1);
  expect(await page.post('/ui/links')).toEqual(refusal(403, 'forbidden'));
  bridge.clock.jump(5 * 60_000);
  expect(await redeem(bridge, late)).toEqual(UNAUTHORIZED);
  bridge.clock.jump(24 * 3_600_000);
  expect(await page.get('/tasks')).toEqual(UNAUTHORIZED);
  await expect.poll(() => bridge.store.list('pass-expiry', 9)).toEqual([]);
});

test("a new owner's token voids the page's session", async () => {
  const { bridge } = await bridgeWithTask({ storage: { url: 'lmdb' } });
  const page = bridge.as((await redeem(bridge, await codeOf(bridge))).body.token);
  await bridge.restart();
  expect((await page.get('/tasks')).status).toBe(200);
  await bridge.restart({ environment: { BRIDGED_TOKEN: 'another' } });
  expect(await page.get('/tasks')).toEqual(UNAUTHORIZED);
  await bridge.restart();
});
