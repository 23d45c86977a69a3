import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { memoryStore } from '../../src/adapters/storage/memory.ts';
import { ATTACHED, startBridge } from '../support/bridge.ts';
import { refusal } from '../support/client.ts';
import { noTmux, suiteNeeding } from '../support/needs.ts';
import { isRunning, sandbox } from '../support/sandbox.ts';
import { change } from '../support/store-suite.ts';

test('a runner whose name has been taken over commits nothing more', async () => {
  const bridge = await startBridge(ATTACHED);
  const worker = await bridge.attach();
  const id = await bridge.queue(worker.name, 'task', { timeout_s: 5 });
  await worker.inbox();
  await bridge.store.commit(change({ writes: { 'fence:local': '{"instance":"another"}' } }));
  bridge.clock.jump(5000);
  await bridge.superseded();
  await expect
    .poll(() => bridge.logs.map(({ err }) => err?.message))
    .toContain('This runner no longer holds its lease.');
  expect(await bridge.task(id)).toMatchObject({ phase: 'running' });
  await bridge.shutDown();
});

test('promise 6: the guard judges a restart too', async () => {
  const tier = (box) => ({ tiers: { t: box.scripted('headless', { base_url: 'http://127.0.0.1:9' }) } });
  const bridge = await startBridge(tier);
  const [running, queued] = [await bridge.queue('default', 'hold'), await bridge.queue('default', 'queued')];
  await bridge.reachesPhase(running, 'running');
  await bridge.restart({ environment: { ANTHROPIC_BASE_URL: 'https://lead.example' } });
  expect((await bridge.end(queued)).error).toEqual({
    code: 'subscription_boundary',
    message: expect.stringContaining('Unset ANTHROPIC_BASE_URL'),
  });
  expect(await bridge.post('/sessions/default/messages', { message: 'm' })).toEqual(
    refusal(403, 'subscription_boundary'),
  );
  expect(bridge.box.journal('started')).toHaveLength(1);
});

test('the default session follows default_tier once its worker is gone', async () => {
  const config = (default_tier) => (box) => ({
    default_tier,
    tiers: { a: box.scripted('headless'), b: box.scripted('headless') },
  });
  const bridge = await startBridge(config('a'));
  expect(await bridge.send('default', 'm')).toMatchObject({ tier: 'a' });
  await bridge.restart({ config: config('b') });
  expect(await bridge.send('default', 'm')).toMatchObject({ tier: 'b', result: 'm' });
});

test('a dead worker gives up its place, and cannot take it back from another', async () => {
  const bridge = await startBridge((box) => ({ worker: { max: 1 }, tiers: { t: box.scripted('headless') } }));
  const { session, pid } = await bridge.spawn('t');
  process.kill(pid, 'SIGKILL');
  await bridge.reachesState(session, 'gone');
  await bridge.spawn('t');
  expect(await bridge.post(`/sessions/${session}/messages`, { message: 'm' })).toEqual(refusal(429, 'at_capacity'));
  bridge.clock.jump(7 * 86_400_000);
  await expect.poll(async () => (await bridge.get(`/sessions/${session}/status`)).status).toBe(404);
});

test('an idle daemon writes nothing but its lease', async () => {
  const inner = memoryStore();
  const written = [];
  const store = {
    ...inner,
    commit(commit) {
      written.push(...commit.writes.keys());
      return inner.commit(commit);
    },
  };
  const bridge = await startBridge((box) => ({ tiers: { t: box.scripted('headless') } }), { store });
  await bridge.send('default', 'm');
  await bridge.reachesState('default', 'idle');
  written.length = 0;
  for (const renewals of [1, 2]) {
    bridge.clock.jump(6000);
    await expect.poll(() => written.length).toBeGreaterThanOrEqual(renewals);
  }
  expect(new Set(written)).toEqual(new Set(['lease:local']));
});

suiteNeeding(noTmux, 'recovery in tmux', () => {
  test('promise 7: a spawn that is cut off after the host call leaves nothing behind', async () => {
    const box = sandbox();
    const inner = memoryStore();
    const settings = { tiers: { t: box.scripted('tmux') } };
    let cut = false;
    // Like a crash: the commit that would record the pane never happens, nor any after it.
    const doomed = {
      ...inner,
      close: async () => {},
      commit(commit) {
        cut ||= [...commit.writes.values()].some((value) => value?.includes('"paneId"'));
        return cut ? Promise.reject(new Error('cut off')) : inner.commit(commit);
      },
    };
    const first = await startBridge(settings, { box, store: doomed });
    const spawning = first.post('/workers', { tier: 't' }).catch(() => {});
    await expect.poll(() => [cut, box.journal('started').length]).toEqual([true, 1]);
    await first.shutDown();
    await spawning;
    first.logs.length = 0;
    expect(box.panes()).toHaveLength(1);

    await inner.commit(change({ writes: { 'lease:local': undefined } }));
    const second = await startBridge(settings, { box, store: inner });
    await expect.poll(async () => (await second.get('/sessions')).body.sessions).toEqual([]);
    expect([box.panes(), box.journal('started').filter(isRunning), readdirSync(join(box.state, 'workers'))]).toEqual([
      [],
      [],
      [],
    ]);
  });

  test('a terminal worker that can no longer reach the daemon is replaced', async () => {
    const bridge = await startBridge((box) => ({ tiers: { t: box.scripted('tmux') } }));
    await bridge.send('default', 'before');
    const { pid } = await bridge.session('default');
    const address = join(bridge.box.state, 'daemon.json');
    expect(existsSync(address)).toBe(true);
    await bridge.restart({ meanwhile: () => rmSync(address) });
    expect(await bridge.send('default', 'after')).toMatchObject({ result: 'after' });
    expect(isRunning(pid)).toBe(false);
  });
});
