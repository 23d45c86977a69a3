import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { usualStateDir } from '../../src/adapters/config/directories.ts';
import { runningIn } from '../../src/adapters/config/running.ts';
import { noTmux, suiteNeeding } from '../support/needs.ts';
import { commandLine, serve, writeConfig } from '../support/process.ts';
import { isRunning, sandbox } from '../support/sandbox.ts';
import { stdioLead } from '../support/stdio-lead.ts';

const projectOf = (box) => ({ folder: box.project, env: box.env });

suiteNeeding(noTmux, 'a daemon with workers in tmux and headless', () => {
  async function withWorkers() {
    const box = sandbox();
    const tiers = {
      pane: box.scripted('tmux'),
      child: box.scripted('headless'),
      remote: { host: 'attached', lease: 8 },
    };
    writeConfig(box, { tiers });
    const daemon = await serve(box);
    const sessions = await Promise.all(['pane', 'child'].map(async (tier) => (await daemon.spawn(tier)).session));
    return { box, daemon, sessions, pids: box.journal('started') };
  }

  test('is named while it is frozen, and fails no task for having been frozen past their deadlines', async () => {
    const { box, daemon, sessions, pids } = await withWorkers();
    const [bridged, lead, remote] = [commandLine(box), await stdioLead(box), await daemon.spawn('remote')];
    const attached = daemon.as(remote.token);
    const ids = await Promise.all(
      [...sessions, remote.session].map((name) => daemon.queue(name, 'hold', { timeout_s: 8 })),
    );
    await attached.inbox();
    await expect.poll(() => box.journal('task')).toHaveLength(2);
    const { pid } = daemon.child;
    const signalAll = (signal) => [pid, ...pids].map((one) => process.kill(one, signal));
    signalAll('SIGSTOP');
    // These give up only after more than 8 s.
    const [status, call] = await Promise.all([
      bridged(['status']),
      lead.callTool({ name: 'bridge_status' }).catch((error) => error),
    ]).finally(() => signalAll('SIGCONT'));
    await attached.reply(ids[2], 'held');
    for (const worker of pids) process.kill(worker, 'SIGUSR2');
    expect((await Promise.all(ids.map(daemon.end))).map((task) => task.error ?? task.result)).toEqual([
      'held',
      'held',
      'held',
    ]);
    const named = expect.stringContaining(`process ${pid}, is not answering. If it was suspended`);
    expect([status, call]).toMatchObject([{ code: 6, stderr: named }, { message: named }]);

    process.kill(pid, 'SIGSTOP');
    expect((await bridged(['down'])).stdout).toBe('Stopped the daemon and 3 workers.\n');
    expect(readdirSync(join(usualStateDir(projectOf(box)), 'running'))).toEqual([]);
  });

  test("restarts its workers in the folder that has taken the project's path", async () => {
    const { box, daemon, sessions } = await withWorkers();
    const old = join(box.dir, 'old');
    renameSync(box.project, old);
    mkdirSync(box.project);
    for (const session of sessions) expect((await daemon.send(session, `sh touch ${session}`)).status).toBe('done');
    expect([readdirSync(box.project).sort(), readdirSync(old)]).toEqual([sessions.toSorted(), ['bridged.yaml']]);
  });

  test.for([
    ['project folder', (box) => renameSync(box.project, join(box.dir, 'renamed'))],
    ['state', (box) => rmSync(box.state, { recursive: true })],
  ])('stops with its workers when its %s has gone', async ([what, remove]) => {
    const { box, daemon, pids } = await withWorkers();
    remove(box);
    const stderr = expect.stringMatching(`The ${what} .* was moved or deleted, so the daemon has stopped`);
    expect(await daemon.ended).toMatchObject({ code: 1, stderr });
    expect([pids.filter(isRunning), box.panes()]).toEqual([[], []]);
  });
});

test('a daemon whose note was deleted is found again', async () => {
  const box = sandbox();
  writeConfig(box, {});
  const { child } = await serve(box);
  rmSync(usualStateDir(projectOf(box)), { recursive: true });
  await expect.poll(() => runningIn(projectOf(box))?.process.pid).toBe(child.pid);
  expect(existsSync(box.state)).toBe(true);
});

test('a daemon that is killed as it starts still gives an error', async () => {
  const box = sandbox();
  const dies = `--import=data:text/javascript,process.argv.includes('--detach')||process.kill(process.pid,'SIGKILL')`;
  expect(await commandLine(box)(['serve', '--detach'], { env: { NODE_OPTIONS: dies } })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('The daemon ended as it started, and gave no reason.'),
  });
});
