import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import which from 'which';
import { tmuxTerminal } from '../../../src/adapters/hosts/tmux/terminal.ts';
import { shellQuote } from '../../../src/adapters/shell.ts';
import { startBridge } from '../../support/bridge.ts';
import { refusal } from '../../support/client.ts';
import { freeze } from '../../support/freeze.ts';
import { hostSuite } from '../../support/host-suite.ts';
import { noTmux, suiteNeeding } from '../../support/needs.ts';
import { isRunning, ROOT, sandbox } from '../../support/sandbox.ts';

const inTmux = (settings = {}, options = {}) =>
  startBridge((box) => ({ tiers: { t: box.scripted('tmux') }, ...settings }), options);

function withConfig(lines) {
  const box = sandbox();
  writeFileSync(join(box.home, '.tmux.conf'), `${lines.join('\n')}\n`);
  return inTmux({}, { box });
}

/** A server with no socket cannot be told to end. */
function endServerLater(box, socket = box.tmuxSocket) {
  const server = Number(box.tmux('-S', socket, 'display', '-p', '#{pid}'));
  box.onCleanup(() => isRunning(server) && process.kill(server));
  return server;
}

const CONFIGS = {
  'hooks that split each new window and type into it': ['after-new-session', 'after-new-window'].map(
    (hook) => `set-hook -g ${hook} 'send-keys hello Enter ; split-window ; rename-window mine'`,
  ),
  'hooks that add a sidebar to each session and window': ['session-created', 'window-linked'].map(
    (hook) => `set-hook -g ${hook} 'split-window -hb -l 30'`,
  ),
  'hooks that ask for a name, or print': [
    ...['after-new-session', 'after-new-window'].map(
      (hook) => `set-hook -g ${hook} 'command-prompt "rename-window %%"'`,
    ),
    ...['after-list-panes', 'after-set-buffer'].map((hook) => `set-hook -g ${hook} 'display -p hello'`),
  ],
  'aliases that replace commands': [
    `set -s command-alias[100] 'kill-pane=confirm-before kill-pane'`,
    `set -s command-alias[101] 'new-window=split-window'`,
  ],
  'a server that ends with its last client': ['set -s exit-unattached on', 'set -g destroy-unattached on'],
  'a plugin that takes 6 s to load': ["run-shell 'sleep 6'"],
  'common options and a mistake': [
    'set -g base-index 1 ; set -g pane-base-index 1 ; set -g renumber-windows on ; set -s exit-empty off',
    'set -g default-shell /bin/bash ; set -g default-command "sleep 600" ; set -g buffer-limit 1',
    'set -g remain-on-exit on ; set -g synchronize-panes on ; set -g automatic-rename on ; set -g mode-keys vi',
    'set -g window-size smallest ; set -g aggressive-resize on ; set -g default-size 20x5',
    'set -g no-such-option on',
  ],
};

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

  test("time asleep does not count against a call's deadline", async () => {
    const box = sandbox();
    box.tmux('new-session', '-d', '-s', 'mine', 'sleep', '600');
    const server = Number(box.tmux('display', '-p', '#{pid}'));
    process.kill(server, 'SIGSTOP');
    const survey = tmuxTerminal(box.tmuxSocket, () => box.env, new AbortController().signal).survey();
    const thawed = freeze(5100).then(() => process.kill(server, 'SIGCONT'));
    await expect(survey.finally(() => thawed)).resolves.toMatchObject({ workspaces: [{ label: 'mine' }] });
  });

  test.each(Object.keys(CONFIGS))('promise 7: with %s, workers work and leave nothing', async (name) => {
    const bridge = await withConfig(CONFIGS[name]);
    const { box } = bridge;
    const workers = [await bridge.spawn('t'), await bridge.spawn('t')];
    const panes = box.tmux('list-panes', '-a', '-F', '#{window_name} #{pane_width}x#{pane_height}');
    expect(panes.match(/.*\dx\d.*/g)).toEqual(['t 1 200x50', 't 2 200x50']);
    for (const { session } of workers) {
      expect(await bridge.send(session, 'task', { wait_s: 10 })).toMatchObject({ result: 'task' });
    }
    expect(box.journal('typed')).toEqual(workers.map(() => expect.stringMatching(/^\[bridged\]/)));
    expect(box.tmux('show-hooks', '-g')).not.toContain('bridged');
    for (const { session } of workers) await bridge.stop(session);
    expect(box.panes().filter((line) => line.startsWith('%'))).toEqual([]);
    expect(bridge.logs.filter(({ err }) => err)).toEqual([]);
  });

  test("a workers' session that the config restores is used, and its windows stay", async () => {
    const bridge = await withConfig(['new-session -d -s workers -n restored sleep 600']);
    const { session } = await bridge.spawn('t');
    const windows = () => bridge.box.tmux('list-windows', '-a', '-F', '#{session_name} #{window_name}');
    expect(windows()).toBe('workers restored\nworkers t 1');
    await bridge.stop(session);
    expect(windows()).toBe('workers restored');
  });

  test("a pane that the user has locked gets its task, and stays locked, and the user's split closes as usual", async () => {
    const bridge = await inTmux();
    const { box } = bridge;
    const { session, pane_id } = await bridge.spawn('t');
    box.tmux('select-pane', '-d', '-t', pane_id, ';', 'split-window', '-t', pane_id, 'true');
    expect(await bridge.send(session, 'task', { wait_s: 10 })).toMatchObject({ result: 'task' });
    await expect.poll(() => box.tmux('list-panes', '-a', '-F', '#{pane_id} #{pane_input_off}')).toBe(`${pane_id} 1`);
  });

  test('keys arrive on a tmux that escapes the control characters in a paste', async () => {
    const box = sandbox();
    const bin = join(box.dir, 'bin');
    mkdirSync(bin);
    const shim = [process.execPath, join(ROOT, 'test/support/escaping-tmux.mjs'), await which('tmux')];
    writeFileSync(join(bin, 'tmux'), `#!/bin/sh\nexec ${shim.map(shellQuote).join(' ')} "$@"\n`, { mode: 0o755 });
    const bridge = await inTmux({}, { box, env: { PATH: `${bin}:${box.env.PATH}` } });
    const { session, pane_id } = await bridge.spawn('t');
    box.tmux('send-keys', '-t', pane_id, '-l', 'half typed');
    const id = await bridge.queue(session, 'hold');
    await expect.poll(() => box.journal('task')).toEqual(['hold']);
    expect(box.journal('typed')).toEqual([expect.stringMatching(/^\[bridged\]/)]);
    await bridge.cancel(id);
    await expect.poll(() => box.journal('interrupted')).toEqual([true]);
  });

  test('a socket that is removed with its folder is made again, for a task, a spawn and a stop', async () => {
    const box = sandbox();
    const socket = join(box.dir, 'sockets/tmux');
    mkdirSync(dirname(socket));
    const bridge = await inTmux({ tmux: { socket } }, { box });
    const remove = () => rmSync(dirname(socket), { recursive: true });
    const { session, pid } = await bridge.spawn('t');
    const server = endServerLater(box, socket);
    remove();
    expect(await bridge.send(session, 'task', { wait_s: 10 })).toMatchObject({ result: 'task' });
    await bridge.restart({ meanwhile: remove });
    const second = await bridge.spawn('t');
    expect(box.tmux('-S', socket, 'list-panes', '-a', '-F', '#{pane_pid}')).toBe(`${pid}\n${second.pid}`);
    await bridge.stop(session);
    remove();
    await bridge.stop(second.session);
    await expect.poll(() => isRunning(server)).toBe(false);
  });

  test('promise 7: a worker whose socket another server has taken starts again there, with its task', async () => {
    const bridge = await inTmux();
    const { box } = bridge;
    const { session, pane_id, pid } = await bridge.spawn('t');
    endServerLater(box);
    const other = join(box.dir, 'other');
    box.tmux('-S', other, 'new-session', '-d', 'cat');
    renameSync(other, box.tmuxSocket);
    expect(await bridge.send(session, 'task', { wait_s: 10 })).toMatchObject({ result: 'task' });
    expect([isRunning(pid), box.tmux('capture-pane', '-p', '-t', pane_id)]).toEqual([false, '']);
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
