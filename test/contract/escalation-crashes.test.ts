import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { applying, sh } from '../support/folder.ts';
import { serve, writeConfig } from '../support/process.ts';
import { repoIn } from '../support/repo.ts';
import { isRunning, sandbox } from '../support/sandbox.ts';
import { script } from '../support/texts.ts';

/** Each step, the edits that have been made by then, and how a task ends whose daemon is killed there. */
const STEPS = [
  ['the first try', ['cheap'], 'worker_lost'],
  ['its check', ['cheap'], 'replied'],
  ['the commit of a try with no reply', ['cheap'], 'replied'],
  ['the second set-up', ['cheap'], 'replied'],
  ['the second try', ['cheap', 'strong'], 'worker_lost'],
  ['the second check', ['cheap', 'strong'], 'replied'],
];
const CASES = STEPS.flatMap(([step, edits, afterKill]) => [
  ['a cancel', step, edits, 'cancelled'],
  ['kill -9', step, afterKill === 'replied' ? ['cheap', 'strong'] : edits, afterKill],
  ...(afterKill === 'worker_lost' ? [['the deadline', step, edits, 'deadline_exceeded']] : []),
]);

test.each(CASES)(
  'promises 4, 7 and 9: %s during %s leaves one end, no process and every edit',
  async (blow, step, edits, end) => {
    const box = sandbox();
    const [gate, pids] = [join(box.dir, 'gate'), join(box.dir, 'pids')];
    const pause = (at) => (at === step ? `echo $$ >>${pids}; while test -e ${gate}; do sleep 0.05; done` : ':');
    writeFileSync(gate, '');
    const git = repoIn(box, { '.gitattributes': 'cheap filter=slow' });
    git('config', 'filter.slow.clean', `${pause(STEPS[2][0])}; cat`);
    const tier = (name, [work, check], replies, more) =>
      applying(box, {
        env: { DOES: script(['sh', `echo edit >${name}; ${pause(work)}`], ...(replies ? [['reply', 'done']] : [])) },
        verify: { command: sh(`${pause(check)}; test -e strong`), max_revisions: 0 },
        ...more,
      });
    const cheap = tier('cheap', ['the first try', 'its check'], step !== STEPS[2][0], { escalate_to: 'strong' });
    const strong = tier('strong', ['the second try', 'the second check'], true, {
      setup: sh(pause('the second set-up')),
    });
    writeConfig(box, { tiers: { cheap, strong } });

    let daemon = await serve(box);
    const { task_id } = await daemon.delegate('cheap', 'go', {
      wait_s: 0,
      timeout_s: blow === 'the deadline' ? 4 : 600,
    });
    await expect.poll(() => existsSync(pids)).toBe(true);
    if (blow === 'a cancel') await daemon.cancel(task_id);
    if (blow === 'the deadline') await expect.poll(async () => (await daemon.task(task_id)).finished_at).toBeDefined();
    if (blow === 'kill -9') await daemon.kill('SIGKILL');
    rmSync(gate);
    if (blow === 'kill -9') daemon = await serve(box);

    const task = await daemon.end(task_id);
    expect(task.error?.code ?? task.outcome).toBe(end);
    const branches = [...(task.attempts ?? []), task].flatMap(({ changes }) => changes?.branch ?? []);
    expect(branches.map((branch, at) => git('show', `${branch}:${edits[at]}`))).toEqual(edits.map(() => 'edit'));
    expect(['cheap', 'strong'].map((name) => existsSync(join(box.project, name)))).toEqual([false, end === 'replied']);

    await expect.poll(async () => (await daemon.get('/workers')).body.sessions).toEqual([]);
    const all = [...box.journal('started'), ...readFileSync(pids, 'utf8').trim().split('\n').map(Number)];
    expect([all.filter(isRunning), readdirSync(join(box.state, 'worktrees'))]).toEqual([[], []]);
    const { entries } = (await daemon.get(`/tasks/${task_id}/activity`)).body;
    expect(entries.filter(({ kind, text }) => kind === 'phase' && /^(done|failed|cancelled)$/.test(text))).toHaveLength(
      1,
    );
  },
);
