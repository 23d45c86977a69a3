import { existsSync, readFileSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { applying, contentsOf, running } from '../support/folder.ts';
import { serve, writeConfig } from '../support/process.ts';
import { repoIn } from '../support/repo.ts';
import { sandbox } from '../support/sandbox.ts';

const NAMES = Array.from({ length: 400 }, (_, at) => `files/${String(at).padStart(3, '0')}`);
const EDIT_ALL = running('for file in files/*; do echo new >$file; done; rm old; echo new >added');

test.each(['its own apply', 'a manual apply', 'an undo'])(
  'promise 9: kill -9 in the middle of %s leaves all of it after the restart',
  async (what) => {
    const box = sandbox();
    const git = repoIn(box, Object.fromEntries([...NAMES, 'old'].map((name) => [name, 'old\n'])));
    writeConfig(box, { tiers: { t: applying(box, { verify: { command: ['true'] } }) } });
    const countNew = () => NAMES.filter((name) => readFileSync(join(box.project, name), 'utf8') === 'new\n').length;
    const [before, index] = [contentsOf(box.project), readFileSync(join(box.project, '.git/index'), 'hex')];
    const daemon = await serve(box);

    const isOwn = what === 'its own apply';
    const ended = isOwn ? undefined : await daemon.delegate('t', EDIT_ALL, { apply: what === 'an undo' });
    const killed = new Promise((resolve) => {
      const watcher = watch(join(box.project, 'files'), (_, name) => name === '020' && resolve(daemon.kill('SIGKILL')));
      box.onCleanup(() => watcher.close());
    });
    const { task_id } = ended ?? (await daemon.delegate('t', EDIT_ALL, { wait_s: 0 }));
    if (ended) daemon.post(`/tasks/${task_id}/${what === 'an undo' ? 'undo' : 'apply'}`).catch(() => {});
    await killed;
    expect(countNew()).toBeGreaterThan(0);
    expect(countNew()).toBeLessThan(NAMES.length);
    if (isOwn) writeFileSync(join(box.project, NAMES.at(-1)), 'edited while it was down');

    const task = await (await serve(box)).end(task_id);
    if (what === 'an undo') expect([task.changes.state, contentsOf(box.project)]).toEqual(['pending', before]);
    else {
      expect(task).toMatchObject({ phase: 'done', changes: { state: 'applied' }, verification: { passed: true } });
      expect([countNew(), existsSync(join(box.project, 'old'))]).toEqual([NAMES.length - Number(isOwn), false]);
      expect(git('ls-files', '--others').split('\n')).toEqual(['added', 'bridged.yaml']);
    }
    if (isOwn) {
      expect(readFileSync(join(box.project, NAMES.at(-1)), 'utf8')).toBe('edited while it was down');
      expect([task.warning, task.verification.stale]).toEqual([
        expect.stringContaining(`left alone: ${NAMES.at(-1)}`),
        true,
      ]);
    }
    expect(readFileSync(join(box.project, '.git/index'), 'hex')).toBe(index);
  },
);
