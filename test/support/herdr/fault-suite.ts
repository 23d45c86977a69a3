import { expect, test } from 'vitest';
import { refusal } from '../client.ts';
import { freeze } from '../freeze.ts';
import { isRunning } from '../sandbox.ts';
import { herdrError } from './bridge.ts';

const FAULTS = {
  refuses: () => herdrError('internal_error'),
  'does it but drops the answer to': (forward) => forward().then(() => undefined),
  'does it but garbles the answer to': (forward) => forward().then(() => ({ id: '', result: 'nonsense' })),
};

/** Fails each step of a spawn and of a teardown in turn. */
export function faultSuite(start) {
  const steps = ['ping', 'workspace.list', 'workspace.create', 'layout.apply', 'pane.get'];
  const cases = Object.keys(FAULTS).flatMap((fault) => steps.map((step) => [fault, step]));
  const failing = (step, fault) => (request, forward) => step.includes(request.method) && FAULTS[fault](forward);

  test.each(cases)('promise 7: a spawn leaves nothing behind when herdr %s %s', async (fault, step) => {
    const { bridge, herdr, mine, leftBehind } = await start();
    herdr.tamper = failing([step], fault);
    expect(await bridge.post('/workers', { tier: 't' })).toEqual(refusal(503, 'host_unavailable', new RegExp(step)));
    await expect.poll(leftBehind).toEqual({ sessions: 0, panes: [mine.pane_id], folders: 0, processes: 0 });
    herdr.tamper = undefined;
    expect(await bridge.send('default', 'after')).toMatchObject({ result: 'after' });
  });

  test.each(['tab', 'pane'])('promise 7: a failed spawn of a %s closes nothing of a neighbour', async (placement) => {
    const { bridge, herdr, mine, leftBehind } = await start({ worker: { placement } });
    const neighbour = await bridge.spawn('t');
    herdr.tamper = failing(['layout.apply', 'agent.start'], 'does it but drops the answer to');
    expect(await bridge.post('/workers', { tier: 't' })).toEqual(refusal(503, 'host_unavailable'));
    const panes = [mine.pane_id, neighbour.pane_id];
    await expect.poll(leftBehind).toEqual({ sessions: 1, panes, folders: 1, processes: 1 });
  });

  test('promise 7: a failed cosmetic step neither fails a spawn nor orphans its worker', async () => {
    const { bridge, herdr, mine } = await start({ worker: { placement: 'pane' } });
    herdr.tamper = failing(['agent.rename', 'pane.move', 'events.subscribe', 'tab.get'], 'refuses');
    for (const { session } of [await bridge.spawn('t'), await bridge.spawn('t')]) {
      expect(await bridge.send(session, 'works')).toMatchObject({ result: 'works' });
      expect((await bridge.stop(session)).status).toBe(204);
    }
    expect(await herdr.panes()).toEqual([mine.pane_id]);
  });

  test('a workspace that closes just as a worker is put in it is made again', async () => {
    const { bridge, herdr, layout } = await start();
    const { root_pane } = await herdr.call('workspace.create', { label: 'workers' });
    herdr.tamper = ({ method, params }, forward) =>
      method === 'layout.apply' && params.workspace_id && herdr.call('pane.close', root_pane).then(forward);
    await bridge.spawn('t');
    expect(await layout()).toEqual(['mine/1/1', 'workers/t 1/1']);
  });

  test.each(['pane.get', 'pane.close'])(
    'promise 7: a stop reports a failed %s, and is finished later',
    async (step) => {
      const { bridge, herdr, mine, leftBehind } = await start();
      const { session, pid } = await bridge.spawn('t');
      herdr.tamper = ({ method }) => {
        if (method !== step) return undefined;
        herdr.tamper = undefined;
        return herdrError('server_unavailable');
      };
      expect(await bridge.stop(session)).toEqual(refusal(503, 'host_unavailable', /server_unavailable/));
      expect(isRunning(pid)).toBe(false);
      await expect.poll(leftBehind).toEqual({ sessions: 0, panes: [mine.pane_id], folders: 0, processes: 0 });
    },
  );

  test('a pane that has gone by the time that it is closed counts as closed', async () => {
    const { bridge, herdr } = await start();
    const { session } = await bridge.spawn('t');
    herdr.tamper = ({ method }, forward) => method === 'pane.close' && forward().then(forward);
    expect((await bridge.stop(session)).status).toBe(204);
  });

  test('promise 8: a call that herdr never answers has a deadline, and what it does later leaves nothing', async () => {
    const { bridge, herdr, mine, leftBehind } = await start();
    const neighbour = await bridge.spawn('t');
    let late;
    herdr.tamper = ({ method }, forward) => method === 'layout.apply' && new Promise(() => (late = forward));
    expect(await bridge.post('/workers', { tier: 't' })).toEqual(refusal(503, 'host_unavailable', /no answer within/));
    await late();
    const panes = [mine.pane_id, neighbour.pane_id];
    await expect.poll(leftBehind).toEqual({ sessions: 1, panes, folders: 1, processes: 1 });
  });

  test("time asleep does not count against a call's deadline", async () => {
    const { bridge, herdr } = await start();
    herdr.tamper = ({ method }, forward) => method === 'ping' && freeze(1600).then(forward);
    expect(await bridge.spawn('t')).toMatchObject({ host: 'herdr' });
  });

  test('promise 8: the daemon stops without waiting out a herdr that hangs, and cleans up at its next start', async () => {
    const { bridge, herdr, mine, leftBehind } = await start();
    herdr.tamper = ({ method }) => method !== 'ping' && new Promise(() => {});
    const sending = bridge.post('/workers', { tier: 't' });
    await expect.poll(() => herdr.requests.map(({ method }) => method)).toContain('workspace.list');
    await bridge.restart({ meanwhile: () => Object.assign(herdr, { tamper: undefined }) });
    expect(JSON.stringify(await sending)).not.toContain('no answer within');
    expect(bridge.logs.filter(({ err }) => /no answer within/.test(err?.message))).toEqual([]);
    await expect.poll(leftBehind).toEqual({ sessions: 0, panes: [mine.pane_id], folders: 0, processes: 0 });
  });

  test('promise 3, report 2690: a prompt whose Enter seemed to fail is not typed again', async () => {
    const { bridge, herdr, box } = await start();
    const { session } = await bridge.spawn('t');
    herdr.tamper = ({ params }, forward) =>
      params.keys?.includes('enter') && forward().then(() => herdrError('timeout'));
    expect(await bridge.send(session, 'once')).toMatchObject({ result: 'once' });
    expect(box.journal('typed')).toHaveLength(1);
  });

  test('report 1270: old events, a lost-events error and a dropped stream only make bridged look again', async () => {
    const { bridge, herdr } = await start();
    const { session, pane_id, pid } = await bridge.spawn('t');
    let subscriptions = 0;
    herdr.tamper = ({ method }, _, socket) => {
      if (method !== 'events.subscribe') return undefined;
      subscriptions++;
      socket.write(`${JSON.stringify({ event: 'pane_exited', data: { type: 'pane_exited', pane_id } })}\n`);
      return herdrError('events_lost');
    };
    await bridge.restart();
    await expect.poll(() => subscriptions).toBeGreaterThan(1);
    expect(await bridge.send(session, 'still here')).toMatchObject({ result: 'still here' });
    expect(await bridge.session(session)).toMatchObject({ pid });
  });
}
