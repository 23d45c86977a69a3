import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { childCommands } from '../../src/adapters/commands.ts';
import { wrappedCommand, wrapperMark } from '../../src/adapters/hosts/herdr/pane-wrapper.ts';
import { launcherPath } from '../../src/adapters/hosts/launcher.ts';
import { linux } from '../../src/adapters/platform/linux.ts';
import { macos } from '../../src/adapters/platform/macos.ts';
import { identify, isAlive, processesOn } from '../../src/adapters/processes.ts';
import { freeze } from '../support/freeze.ts';
import { macosRoot } from '../support/macos.ts';
import { isRunning, sandbox } from '../support/sandbox.ts';

const onMacos = (box) => processesOn(macos(macosRoot(box)));

function killAtEnd(box, pid) {
  const id = identify(pid);
  box.onCleanup(() => isAlive(id) && process.kill(pid, 'SIGKILL'));
  return pid;
}

/** Starts a shell in a group of its own, and waits for its first line, which may list pids. */
async function shell(box, script, mark = crypto.randomUUID()) {
  const env = { ...box.env, NODE: process.execPath, BRIDGE_RUN: mark };
  const child = spawn('/bin/sh', ['-c', script], { cwd: box.dir, env, detached: true });
  const exited = once(child, 'exit');
  killAtEnd(box, child.pid);
  const [line] = await once(child.stdout, 'data');
  const pids = (String(line).match(/\d+/g) ?? []).map((pid) => killAtEnd(box, Number(pid)));
  return { child, pid: child.pid, pids, mark, exited };
}

const ESCAPED = `(setsid "$NODE" -e 'console.log(process.pid); setTimeout(() => {}, 1e5)' &)`;

describe.each([
  ['Linux', () => processesOn(linux())],
  ['macOS', onMacos],
])('on %s', (_, on) => {
  test('promise 7: a run ends with its shells, its orphans and what left its group, and nothing else does', async () => {
    const box = sandbox();
    const { endTree, identify, hasProcesses } = on(box);
    const other = await shell(box, ESCAPED);
    const run = await shell(box, 'a=$(sleep 99 >&2 & echo $!); setsid sleep 99 & echo $a $!; wait');
    const escaped = await shell(box, ESCAPED, run.mark);
    expect(await hasProcesses(run.mark)).toBe(true);
    await endTree(run.mark, identify(run.pid));
    expect([run.pid, ...run.pids, ...escaped.pids].filter(isRunning)).toEqual([]);
    expect(isRunning(other.pids[0])).toBe(true);
    expect(await hasProcesses(run.mark)).toBe(false);
  });

  test('promise 7: what a shell starts as it ends, or has left behind, is ended', async () => {
    const box = sandbox();
    const { endTree, endChild, identify } = on(box);
    const ending = await shell(box, `trap 'env -i sleep 99 & echo $! >late; exit' TERM; echo; read _`);
    await endTree(ending.mark, identify(ending.pid));
    expect(isRunning(killAtEnd(box, Number(readFileSync(join(box.dir, 'late')))))).toBe(false);

    const ended = await shell(box, 'env -i sleep 99 & echo $!');
    await ended.exited;
    await endChild(ended.mark, ended.child);
    expect(isRunning(ended.pids[0])).toBe(false);
  });

  test('promise 7: a pid that was reused, or that has no start time, is not signalled', async () => {
    const box = sandbox();
    const { endTree, isAlive, identify } = on(box);
    const { pid, child, exited } = await shell(box, 'echo; read _');
    const [own, earlier] = [identify(pid), { pid, started: '2001-01-01T00:00:00.000Z' }];
    expect([isAlive(own), isAlive(earlier)]).toEqual([true, false]);
    expect(isAlive({ pid, started: '' })).toBe(true);
    for (const root of [earlier, { pid, started: '' }]) await endTree(crypto.randomUUID(), root);
    expect(isRunning(pid)).toBe(true);
    child.kill();
    await exited;
    expect([isAlive(own), isAlive({ pid, started: '' })]).toEqual([false, false]);
  });

  test('a process that has exited and was never waited for has ended', async () => {
    const box = sandbox();
    const { isAlive, identify } = on(box);
    const { pids } = await shell(box, 'sleep 99 & echo $!; exec sleep 99');
    process.kill(pids[0], 'SIGKILL');
    await expect.poll(() => isRunning(pids[0])).toBe(false);
    expect(isAlive(identify(pids[0]))).toBe(false);
  });
});

describe('on macOS', () => {
  test('a process is still known after the time zone and the language have changed', async () => {
    const box = sandbox();
    const { pid } = await shell(box, 'echo; read _');
    const before = onMacos(box).identify(pid);
    expect(Math.abs(Date.parse(before.started) - Date.now())).toBeLessThan(600_000);
    writeFileSync(join(box.dir, 'zone'), 'Asia/Tokyo');
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv('TZ', 'America/Lima').stubEnv('LC_ALL', 'de_DE.UTF-8');
    expect(onMacos(box).identify(pid)).toEqual(before);
  });

  test('polling a process does not run ps each time, and a ps that fails does not make it dead', async () => {
    const box = sandbox();
    const { identify, isAlive } = onMacos(box);
    const id = identify((await shell(box, 'echo; read _')).pid);
    for (let poll = 0; poll < 20; poll++) expect(isAlive(id)).toBe(true);
    expect(readFileSync(join(box.dir, 'ps-calls'), 'utf8').split('\n').length).toBeLessThan(5);
    writeFileSync(join(box.dir, 'ps-refused'), '');
    expect(onMacos(box).isAlive(id)).toBe(true);
  });

  test("promise 7: a tmux server is not taken for its first pane's run", async () => {
    const box = sandbox();
    const mark = crypto.randomUUID();
    const command = ['/usr/bin/env', '-i', `BRIDGE_RUN=${mark}`, '/bin/sleep', '99'];
    const pane = Number(box.tmux('new-session', '-dP', '-F', '#{pane_pid}', '-c', box.dir, ...command));
    box.tmux('new-window', '-d', '/bin/sleep', '99');
    const { endTree, identify } = onMacos(box);
    await endTree(mark, identify(pane));
    expect(isRunning(pane)).toBe(false);
    await expect.poll(box.panes).toEqual(['%1']);
  });

  test("promise 7: a herdr pane's wrapper is found, though a shell's environment is hidden", async () => {
    const box = sandbox();
    const launch = { dir: box.dir, run: { id: crypto.randomUUID() } };
    writeFileSync(launcherPath(launch), '');
    const [file, ...args] = wrappedCommand(launch, ['/bin/echo']);
    const wrapper = spawn(file, args, { cwd: box.dir, detached: true });
    killAtEnd(box, wrapper.pid);
    await once(wrapper.stdout, 'data');
    const { endTree, hasProcesses } = onMacos(box);
    expect(await hasProcesses(launch.run.id)).toBe(false);
    await endTree(wrapperMark(launch.run.id), undefined);
    expect(isRunning(wrapper.pid)).toBe(false);
  });

  test('two Macs with one host name do not share their pids', () => {
    const spaceOf = (uuid) => macos(macosRoot(sandbox(), { 'usr/sbin/sysctl': uuid })).pidSpace();
    expect(spaceOf(crypto.randomUUID().toUpperCase())).not.toBe(spaceOf(crypto.randomUUID().toUpperCase()));
  });
});

describe('on a starved machine', () => {
  const STUBBORN = `trap '' TERM; sleep 99 & echo $!; wait`;

  test('promise 7: what is known is killed before the list of processes comes', async () => {
    const box = sandbox();
    const { endTree, identify } = onMacos(box);
    const run = await shell(box, STUBBORN);
    const escaped = await shell(box, ESCAPED, run.mark);
    writeFileSync(join(box.dir, 'ps-starved'), '');
    const ending = endTree(run.mark, identify(run.pid));
    await expect.poll(() => [run.pid, ...run.pids].filter(isRunning)).toEqual([]);
    rmSync(join(box.dir, 'ps-starved'));
    await ending;
    expect(isRunning(escaped.pids[0])).toBe(false);
  });

  test('promise 7: what is known is killed even if no list can be had', async () => {
    const box = sandbox();
    const { endTree, identify } = onMacos(box);
    const run = await shell(box, STUBBORN);
    const root = identify(run.pid);
    writeFileSync(join(box.dir, 'ps-refused'), '');
    await expect(endTree(run.mark, root)).rejects.toThrow("Cannot list this machine's processes");
    await expect.poll(() => [run.pid, ...run.pids].filter(isRunning)).toEqual([]);
  });
});

describe('after a freeze', () => {
  test('a teardown goes on, and a command has the rest of its time', async () => {
    const box = sandbox();
    const run = await shell(box, `trap 'touch terminated' TERM; echo; while :; do sleep 1; done`);
    const command = childCommands.run({
      argv: ['/bin/sh', '-c', 'touch began; until [ -e thawed ]; do sleep 0.05; done; echo finished'],
      cwd: box.dir,
      env: box.env,
      ms: 5000,
      mark: crypto.randomUUID(),
    });
    await expect.poll(() => existsSync(join(box.dir, 'began'))).toBe(true);
    const ending = processesOn(linux()).endTree(run.mark, identify(run.pid));
    await expect.poll(() => existsSync(join(box.dir, 'terminated'))).toBe(true);
    await freeze(5100);
    writeFileSync(join(box.dir, 'thawed'), '');
    const [, result] = await Promise.allSettled([ending, command]);
    expect.soft(result.value).toMatchObject({ passed: true, output: expect.stringContaining('finished') });
    await ending;
    expect(isRunning(run.pid)).toBe(false);
  });
});
