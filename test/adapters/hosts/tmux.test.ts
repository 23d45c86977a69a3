import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startBridge } from '../../support/bridge.ts';
import { refusal } from '../../support/client.ts';
import { hostSuite } from '../../support/host-suite.ts';
import { noTmux, suiteNeeding } from '../../support/needs.ts';
import { isRunning, sandbox } from '../../support/sandbox.ts';

const inTmux = (settings = {}, options = {}) =>
  startBridge((box) => ({ tiers: { t: box.scripted('tmux') }, ...settings }), options);

suiteNeeding(noTmux, 'the tmux host', () => {
  hostSuite('tmux');

  test("each worker has a window of its own in the workers' session, and the user's view does not move", async () => {
    const bridge = await inTmux();
    const { tmux } = bridge.box;
    tmux('new-session', '-d', '-s', 'workers-of-mine', '-n', 'editor', 'sleep', '600');
    await bridge.spawn('t');
    await Promise.all([bridge.spawn('t'), bridge.spawn('t')]);
    const windows = tmux('list-windows', '-a', '-F', '#{session_name} #{window_name} #{window_panes} #{window_active}');
    expect(windows.split('\n').sort()).toEqual([
      'workers t 1 1 1',
      'workers t 2 1 0',
      'workers t 3 1 0',
      'workers-of-mine editor 1 1',
    ]);
    expect((await bridge.get('/sessions')).body.workspaces.map(({ label }) => label).sort()).toEqual([
      'workers',
      'workers-of-mine',
    ]);
  });

  test('promise 5: a label and a workspace name stay text', async () => {
    const box = sandbox();
    const tab_label = `-#(touch ${join(box.dir, 'ran')}) #{pane_id} {tier};`;
    const bridge = await inTmux({ worker: { tab_label, workspace: 'my #S work: é' } }, { box });
    const workers = [await bridge.spawn('t'), await bridge.spawn('t')];
    for (const { pane_id } of workers) {
      expect(box.tmux('display', '-p', '-t', pane_id, '#{session_name}/#{window_name}')).toBe(
        `my #S work_ é/${tab_label.replace('{tier}', 't')}`,
      );
    }
    expect(existsSync(join(box.dir, 'ran'))).toBe(false);
  });

  test("promise 6: nothing in the tmux server's environment reaches a worker", async () => {
    const bridge = await inTmux();
    const planted = {
      ANTHROPIC_API_KEY: 'planted',
      ANTHROPIC_BASE_URL: 'http://127.0.0.1:9/planted',
      BASH_ENV: '/planted',
    };
    bridge.box.tmuxIn(planted, 'new-session', '-d', 'sleep', '600');
    expect(JSON.stringify((await bridge.send('default', 'env')).data)).not.toContain('planted');
  });

  test("promise 6: a server that bridged starts holds none of the daemon's secrets, nor does any argv", async () => {
    const bridge = await inTmux({}, { env: { GATEWAY_TOKEN: 'gateway-token', FAVOURITE: 'kept' } });
    const { data } = await bridge.send('default', 'env');
    const shown = bridge.box.tmux('show-environment', '-g', ';', 'list-panes', '-a', '-F', '#{pane_start_command}');
    for (const secret of ['gateway-token', bridge.box.env.BRIDGED_TOKEN, data.env.BRIDGE_TOKEN])
      expect(shown).not.toContain(secret);
    expect(shown).toContain('FAVOURITE=kept');
  });

  test('promise 3: a half-typed line is not submitted, and copy mode does not swallow the task', async () => {
    const bridge = await inTmux();
    const { session, pane_id } = await bridge.spawn('t');
    bridge.box.tmux('send-keys', '-t', pane_id, '-l', 'half typed', ';', 'copy-mode', '-t', pane_id);
    expect(await bridge.send(session, 'task')).toMatchObject({ result: 'task' });
    expect(bridge.box.journal('typed')).toEqual([expect.stringMatching(/^\[bridged\]/)]);
  });

  test('promise 3: nothing is typed into a pane whose process has changed', async () => {
    const bridge = await inTmux();
    const { session, pane_id } = await bridge.spawn('t');
    const typed = join(bridge.box.dir, 'typed');
    bridge.box.tmux('respawn-pane', '-k', '-t', pane_id, 'sh', '-c', `read line; echo "$line" > ${typed}`);
    await bridge.send(session, 'task', { wait_s: 5 });
    expect(existsSync(typed)).toBe(false);
    expect(bridge.box.panes()).toContain(pane_id);
  });

  test("promise 7: a pane that the user added to the worker's window stays", async () => {
    const bridge = await inTmux();
    const { session, pane_id } = await bridge.spawn('t');
    const mine = bridge.box.tmux('split-window', '-d', '-P', '-F', '#{pane_id}', '-t', pane_id, 'sleep', '600');
    await bridge.stop(session);
    expect(bridge.box.panes()).toEqual([mine]);
  });

  test('promise 7: after the server restarts, a stranger with the same pane id is left alone', async () => {
    const bridge = await inTmux();
    const { box } = bridge;
    const { session, pane_id, pid } = await bridge.spawn('t');
    await bridge.restart({
      async meanwhile() {
        const server = Number(box.tmux('display', '-p', '#{pid}'));
        box.tmux('kill-server');
        await expect.poll(() => [pid, server].some(isRunning)).toBe(false);
        box.tmux('new-session', '-d', 'sleep', '600');
      },
    });
    await bridge.stop(session);
    expect(box.panes()).toEqual([pane_id]);
  });

  test('promise 8: a tmux server that hangs gives an error, and stalls no other host', async () => {
    const bridge = await startBridge((box) => ({ tiers: { t: box.scripted('tmux'), h: box.scripted('headless') } }));
    const { box } = bridge;
    box.tmux('new-session', '-d', 'sleep', '600');
    const server = Number(box.tmux('display', '-p', '#{pid}'));
    process.kill(server, 'SIGSTOP');
    try {
      const hanging = bridge.post('/workers', { tier: 't' });
      expect(await bridge.send((await bridge.spawn('h')).session, 'through')).toMatchObject({ result: 'through' });
      expect(await hanging).toEqual(refusal(503, 'host_unavailable', /no answer/));
    } finally {
      process.kill(server, 'SIGCONT');
    }
    await expect.poll(async () => (await bridge.get('/sessions')).body.sessions.map(({ tier }) => tier)).toEqual(['h']);
  });

  test('host: auto is tmux where it is installed', async () => {
    const bridge = await startBridge((box) => ({ tiers: { t: box.scripted('auto') } }));
    expect(await bridge.spawn('t')).toMatchObject({ host: 'tmux' });
  });
});

test('with no tmux, host: auto is headless, and host: tmux is a clear error', async () => {
  const tiers = (box) => ({
    tiers: { auto: { ...box.scripted('headless'), host: 'auto' }, tmux: box.scripted('tmux') },
  });
  const bridge = await startBridge(tiers, { env: { PATH: '/nowhere' } });
  expect(await bridge.spawn('auto')).toMatchObject({ host: 'headless' });
  expect(await bridge.post('/workers', { tier: 'tmux' })).toEqual(refusal(503, 'host_unavailable', /apt install tmux/));
});
