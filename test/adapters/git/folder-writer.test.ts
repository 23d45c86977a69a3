import {
  chmodSync,
  cpSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { gitFor } from '../../../src/adapters/git/index.ts';
import { contentsOf } from '../../support/folder.ts';
import { suiteNeeding, without } from '../../support/needs.ts';
import { propertyRuns, propertyTimeout } from '../../support/property.ts';
import { repoIn } from '../../support/repo.ts';
import { sandbox } from '../../support/sandbox.ts';

const LINES = Array.from({ length: 12 }, (_, at) => `line ${at}\n`).join('');
const PATHS = ['a', 'b', 'crlf', 'dir', 'dir/a', 'dir/deep/b', 'new', 'new/a', 'é x', 'ignored'];

/** Returns the range of the changes that `edit` makes in a worktree of the folder as it is. */
async function workerMakes(git, box, id, edit) {
  const { base } = await git.snapshot(box.project);
  const worktree = { origin: box.project, base, path: join(box.dir, 'worktree'), branch: `refs/bridged/${id}` };
  edit(await git.create(worktree));
  return (await git.save(worktree, 'Work')).changes;
}

const find = (path) => {
  try {
    return lstatSync(path);
  } catch {
    return undefined;
  }
};

/** Each edit writes words that no other has, so that they can be looked for afterwards. */
function perform(folder, who, edits) {
  for (const [at, { kind, path, line, to }] of edits.entries()) {
    const [file, words] = [join(folder, path), `<${who} ${at}>`];
    const parents = path
      .split('/')
      .slice(0, -1)
      .map((_, depth, parts) => join(folder, ...parts.slice(0, depth + 1)));
    for (const parent of parents) if (!find(parent)?.isDirectory()) rmSync(parent, { force: true });
    const isFile = find(file)?.isFile();
    if (kind === 'line' && isFile) {
      const lines = readFileSync(file, 'latin1').split('\n');
      writeFileSync(file, lines.with(line % lines.length, words).join('\n'), 'latin1');
    } else if (kind === 'chmod' && isFile) chmodSync(file, 0o755);
    else if (kind === 'rename' && isFile && !to.includes('/') && !find(join(folder, to))) {
      cpSync(file, join(folder, to));
      rmSync(file);
    } else {
      rmSync(file, { recursive: true, force: true });
      if (kind === 'delete') continue;
      mkdirSync(dirname(file), { recursive: true });
      if (kind === 'link') symlinkSync('../outside', file);
      else writeFileSync(file, kind === 'binary' ? `\0${words}` : `${words}\n${LINES}`);
    }
  }
}

const edits = (most) =>
  fc.array(
    fc.record({
      kind: fc.constantFrom('line', 'line', 'line', 'write', 'binary', 'delete', 'chmod', 'link', 'rename'),
      path: fc.constantFrom(...PATHS),
      to: fc.constantFrom(...PATHS),
      line: fc.nat(11),
    }),
    { maxLength: most, size: 'max' },
  );

const wordsIn = (contents, who) =>
  [
    ...new Set(
      Object.values(contents)
        .join()
        .match(new RegExp(`<${who} \\d+>`, 'g')),
    ),
  ].sort();
const filesOf = (contents) => Object.fromEntries(Object.entries(contents).filter(([, what]) => what !== 'folder'));

suiteNeeding(without('git'), 'writing to the folder', () => {
  test("promise 9: whatever both sides edit, applying and undoing loses no byte of the user's", {
    timeout: propertyTimeout,
  }, async () => {
    const box = sandbox();
    const files = {
      a: `a\n${LINES}`,
      b: 'b\n',
      crlf: LINES.replaceAll('\n', '\r\n'),
      'dir/a': LINES,
      'dir/deep/b': 'deep\n',
    };
    const inRepo = repoIn(box, files);
    mkdirSync(join(box.dir, 'outside'));
    const git = gitFor({ folder: box.project, env: box.env }, box.state, 'test')();
    const contents = () => contentsOf(box.project);
    const seen = { applied: 0, refused: 0, undoneAfterEdits: 0 };
    let runs = 0;

    const property = fc.asyncProperty(edits(4), edits(3), edits(2), async (byWorker, byUser, afterwards) => {
      const id = `run-${runs++}`;
      writeFileSync(join(box.project, '.git/info/exclude'), '');
      for (const name of readdirSync(box.project))
        if (name !== '.git') rmSync(join(box.project, name), { recursive: true });
      inRepo('checkout', '-q', '.');
      let workersFiles;
      const changes = await workerMakes(git, box, id, (folder) => {
        perform(folder, 'worker', byWorker);
        workersFiles = contentsOf(folder);
      });
      writeFileSync(join(box.project, '.git/info/exclude'), 'ignored\n');
      perform(box.project, 'user', byUser);
      const before = contents();
      const tryTo = async (direction) => {
        const { conflicts } = await (direction === 'apply'
          ? git.planApply(id, box.project, changes)
          : git.planUndo(id));
        if (conflicts.length === 0) expect(await git.write(id, direction, false)).toEqual([]);
        return conflicts.length === 0;
      };

      if (!(await tryTo('apply'))) {
        seen.refused++;
        return void expect(contents()).toEqual(before);
      }
      seen.applied++;
      expect([wordsIn(contents(), 'user'), wordsIn(contents(), 'worker')]).toEqual([
        wordsIn(before, 'user'),
        wordsIn(workersFiles, 'worker'),
      ]);
      expect(await tryTo('undo')).toBe(true);
      expect(filesOf(contents())).toEqual(filesOf(before));

      await tryTo('apply');
      perform(box.project, 'later', afterwards);
      const edited = contents();
      if (await tryTo('undo')) {
        seen.undoneAfterEdits++;
        expect(wordsIn(contents(), 'later')).toEqual(wordsIn(edited, 'later'));
        expect(wordsIn(contents(), 'user')).toEqual(expect.arrayContaining(wordsIn(edited, 'user')));
      } else expect(contents()).toEqual(edited);
      expect(readdirSync(join(box.dir, 'outside'))).toEqual([]);
    });
    await fc.assert(property, propertyRuns(20, 500));
    expect(Math.min(...Object.values(seen))).toBeGreaterThan(0);
  });

  async function planned() {
    const box = sandbox();
    repoIn(box, { a: 'old', b: 'old', c: 'old', 'gone/file': 'old' });
    const git = gitFor({ folder: box.project, env: box.env }, box.state, 'test')();
    const edits = [
      ...['a', 'b', 'c', 'a-new/file'].map((path) => ({ kind: 'write', path })),
      { kind: 'delete', path: 'gone' },
    ];
    await git.planApply(
      'id',
      box.project,
      await workerMakes(git, box, 'id', (folder) => perform(folder, 'worker', edits)),
    );
    return { box, write: (resuming) => git.write('id', 'apply', resuming), contents: () => contentsOf(box.project) };
  }

  test('promise 9: a file that changes after the plan undoes what has been written, but after a crash it is only left alone', async () => {
    const { box, write, contents } = await planned();
    writeFileSync(join(box.project, 'b'), 'mine');
    const before = contents();
    expect([await write(false), contents()]).toEqual([['b'], before]);
    expect(await write(true)).toEqual(['b']);
    expect([contents().b, wordsIn(contents(), 'worker').length]).toEqual([before.b, 3]);
  });

  test('promise 9: a write that fails part-way leaves the folder as it was, and never follows a symlink', async () => {
    const { box, write, contents } = await planned();
    mkdirSync(join(box.dir, 'outside'));
    symlinkSync('../outside', join(box.project, 'a-new'));
    const before = contents();
    await expect(write(false)).rejects.toThrow(/EEXIST/);
    expect([contents(), readdirSync(join(box.dir, 'outside'))]).toEqual([before, []]);
  });
});
