import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { trust } from '../../src/adapters/config/trust.ts';
import { shellQuote } from '../../src/adapters/shell.ts';
import { applying, running, sh, startInRepo, writing } from '../support/folder.ts';
import { noTmux, suiteNeeding } from '../support/needs.ts';
import { BRIDGED, commandLine, runBridged, serve, writeConfig } from '../support/process.ts';
import { repoIn } from '../support/repo.ts';
import { sandbox } from '../support/sandbox.ts';

/** The daemon runs in this process, so the commands find it by its URL. */
async function start(options) {
  const repo = await startInRepo(options);
  const env = { BRIDGED_URL: repo.bridge.url() };
  return { ...repo, env, bridged: (args, more) => runBridged(repo.box, args, { env, ...more }).ended };
}

const short = ({ task_id }) => task_id.slice(0, 8);

test('a change is applied, undone, applied again and discarded, and each command says how it stands', async () => {
  const { bridged, read, write } = await start({ tier: { verify: { command: sh('true') } } });
  const made = await bridged(['delegate', 't', writing({ 'a.txt': 'ONE\ntwo\n' })]);
  const [, id] = /^Applied\.\n {2}\+1 -1 a.txt\n.*`bridged undo (\w{8})`/m.exec(made.stderr);
  expect([made.code, made.stdout, read('a.txt')]).toEqual([0, 'done\n', 'ONE\ntwo\n']);
  expect(await bridged(['undo', id.slice(0, 4)])).toMatchObject({
    code: 0,
    stdout: '',
    stderr: expect.stringMatching(new RegExp(`^Pending: not applied.*\`bridged apply ${id}\``, 's')),
  });
  expect(read('a.txt')).toBe('one\ntwo\n');

  write({ 'mine.txt': 'new\n' });
  expect((await bridged(['apply', id])).stderr).toMatch(/^Applied, but the check is stale/);
  expect(await bridged(['discard', id])).toMatchObject({ code: 1, stderr: expect.stringContaining('Undo them first') });
  expect(JSON.parse((await bridged(['undo', id, '--json'])).stdout).changes.state).toBe('pending');
  expect((await bridged(['discard', id])).stderr).toBe('Discarded.\n  +1 -1 a.txt\n');
});

test('a held change says why and how to apply it, and --unprotect lets it through', async () => {
  const files = { 'a.test.js': 'old\n', 'b.test.js': 'old\n' };
  const { bridged, read } = await start({ files, tier: { verify: { command: sh('true') } } });
  const task = writing({ 'a.test.js': 'new\n', 'b.test.js': 'new\n' });
  expect((await bridged(['delegate', 't', task, '--unprotect', 'a.*'])).stderr).toMatch(
    /existing tests \(b.test.js\).*^Held back for b.test.js: not applied.*`bridged apply \w{8}`/ms,
  );
  await bridged(['delegate', 't', task, '--unprotect', 'a.*', '--unprotect', 'b.*']);
  expect(read('b.test.js')).toBe('new\n');
});

test('a failed task says whether its base passes and needs --force, and a conflict lists every path', async () => {
  const verify = { command: sh('test ! -e f0'), max_revisions: 0 };
  const { bridged, delegate, write } = await start({ tier: { verify } });
  const names = ['f0', 'f1', 'f2', 'f3', 'f4', 'f5', 'g\n\x1b[2J'];
  const filled = (text) => Object.fromEntries(names.map((name) => [name, text]));
  const id = short(await delegate(writing(filled('theirs\n'))));
  expect(await bridged(['status', id])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/The check passes without the worker's changes.*`bridged apply \w{8} --force`/s),
  });
  expect(await bridged(['apply', id])).toMatchObject({ code: 1, stderr: expect.stringContaining('failed, not done') });
  write(filled('mine\n'));
  const { code, stdout, stderr } = await bridged(['apply', id, '--force', '--json']);
  expect([code, JSON.parse(stdout).error]).toMatchObject([1, { code: 'apply_conflict', paths: names }]);
  expect(stderr).toContain('\n  f4\n  f5\n  "g\\n\\u001b[2J"\n');
});

test('a piped diff is what git apply needs, byte for byte, and an empty one is empty', async () => {
  const files = { crlf: 'a\r\nb\r\n', open: 'no end', moved: 'same\n', gone: 'x\n' };
  const { env, bridged, delegate, contents, undo } = await start({ files });
  const edits = [
    String.raw`printf 'a\r\nB\033[2J\r\n' > crlf; printf 'still no end' > open; printf 'caf\351\n' > latin1`,
    'head -c 3000 /dev/urandom > binary; seq 400000 > large; mv moved né; rm gone',
  ];
  const task = await delegate(running(edits.join('; ')));
  const applied = contents();
  await undo(task);
  const pipe = { command: ['sh', '-c', '"$@" | git apply', 'sh', ...BRIDGED], env };
  expect((await bridged(['diff', short(task)], pipe)).code).toBe(0);
  expect(contents()).toEqual(applied);

  const idle = await delegate('nothing');
  expect(await bridged(['diff', short(idle)])).toEqual({ code: 0, stdout: '', stderr: 'The task changed nothing.\n' });
  expect((await bridged(['diff', short(idle), '--json'])).stdout).toBe('{"diff":""}\n');
});

test('--cwd and --context are paths from the shell, and --base and --no-apply override the tier', async () => {
  const { box, bridged, write } = await start({ files: { 'lib/a.txt': 'committed\n', 'docs/b.txt': '' } });
  write({ 'lib/a.txt': 'uncommitted\n' });
  const cwd = join(box.project, 'docs');
  const read = await bridged(['delegate', 't', 'Read.', '--cwd', '../lib', '-c', '../lib/a.txt:1'], { cwd });
  expect(read.stdout).toContain('\n- a.txt (lines 1)\n');
  const flags = ['--cwd', '../lib', '--base', 'head', '--no-apply', '--json'];
  const task = JSON.parse((await bridged(['delegate', 't', running('cp a.txt copy'), ...flags], { cwd })).stdout);
  expect(task.changes.state).toBe('pending');
  expect((await bridged(['diff', task.task_id])).stdout).toMatch(/\+\+\+ b\/lib\/copy\n.*\n\+committed\n/);
});

test('in another git worktree, the change goes to that worktree', async () => {
  const box = sandbox();
  const other = join(box.dir, 'other');
  repoIn(box)('worktree', 'add', '-q', other);
  writeConfig(box, { tiers: { t: applying(box) } });
  await serve(box);
  const { code } = await runBridged(box, ['delegate', 't', writing({ made: '' })], { cwd: other }).ended;
  expect([code, ...[other, box.project].map((folder) => existsSync(join(folder, 'made')))]).toEqual([0, true, false]);
});

test("a worktree of a bare repository starts the daemon of the default branch's worktree, on that one's approval", async () => {
  const box = sandbox();
  const [bare, other] = ['bare.git', 'other'].map((name) => join(box.dir, name));
  const git = repoIn({ ...box, project: box.home });
  git('clone', '-q', '--bare', '.', bare);
  git('-C', bare, 'worktree', 'add', '-q', other);
  git('-C', bare, 'worktree', 'add', '-q', box.project, 'main');
  writeConfig(box, { tiers: { t: applying(box) } });
  const bridged = commandLine(box);
  trust({ folder: box.project, env: box.env }, readFileSync(join(box.project, 'bridged.yaml')));
  const { code } = await bridged(['delegate', 't', writing({ made: '' })], { cwd: other });
  expect([code, ...[other, box.project].map((folder) => existsSync(join(folder, 'made')))]).toEqual([0, true, false]);
});

test('a worker in its worktree can delegate', async () => {
  const box = sandbox();
  const settings = { tiers: { child: box.scripted('headless') } };
  const { delegate, read } = await start({ box, settings, tier: { delegates_to: ['child'] } });
  await delegate(running(`${BRIDGED.map(shellQuote).join(' ')} delegate child Read. -c a.txt > told`));
  expect(read('told')).toBe('Context. Read these files first:\n- a.txt\n\nRead.\n');
});

test('history searches and pages, and shows an expired task with its questions, by a short id', async () => {
  const { bridge, bridged, delegate } = await start();
  const asked = await delegate(writing({ 'a.txt': 'new\n' }, ['ask', { question: 'Which?\x1b[2J' }]));
  await bridge.post(`/tasks/${asked.task_id}/answer`, { question_id: asked.question.id, answer: 'This one.' });
  await delegate('fail no luck');
  await expect
    .poll(async () => {
      bridge.clock.jump(16 * 60_000);
      return (await bridge.get(`/tasks/${asked.task_id}`)).status;
    })
    .toBe(404);

  const first = await bridged(['history', '--limit', '1']);
  expect(first.stdout).toMatch(/^TASK .*\n\w{8} +\d{4}-\d\d-\d\d \d\d:\d\d +t +failed +fail no luck\n$/);
  const [, cursor] = /--before (\S+)`/.exec(first.stderr);
  expect((await bridged(['history', '--before', cursor])).stdout).toMatch(/^TASK .*\n.* done +applied +script.*\n$/);
  const found = await bridged(['history', 'LUCK', 'no', '--status', 'error', '--tier', 't', '--json']);
  expect(JSON.parse(found.stdout).tasks).toMatchObject([{ title: 'fail no luck' }]);
  expect(await bridged(['history', '--task', short(asked)])).toMatchObject({
    code: 0,
    stdout: 'done\n',
    stderr: expect.stringMatching(/^task: script.*\nquestion: Which\?\\u001b\[2J\nanswer: This one.\n.*^Applied/ms),
  });
  expect((await bridged(['undo', asked.task_id.slice(0, 7)])).stderr).toMatch(/^Pending/);
});

test("history starts the project's daemon", async () => {
  const box = sandbox();
  writeConfig(box, { tiers: { t: box.scripted('headless') } });
  const bridged = commandLine(box);
  await bridged(['init']);
  expect(await bridged(['history'])).toMatchObject({
    code: 0,
    stdout: 'No tasks were found.\n',
    stderr: expect.stringContaining('Started the daemon'),
  });
});

suiteNeeding(noTmux, 'in a terminal', () => {
  test('a diff is coloured, and cannot drive the terminal', async () => {
    const { box, env, delegate } = await start({ files: { 'a.txt': '-- old\n' } });
    const task = await delegate(writing({ 'a.txt': 'new\x1b[2J\n' }));
    const line = `BRIDGED_URL=${env.BRIDGED_URL} ${BRIDGED.map(shellQuote).join(' ')} diff ${task.task_id}; exec cat`;
    box.tmux('new-session', '-d', '-s', 'a', line);
    await expect
      .poll(() => box.tmux('capture-pane', '-p', '-e', '-t', 'a'))
      .toMatch(/\p{Cc}\[1mdiff --git.*\p{Cc}\[31m--- old.*\p{Cc}\[32m\+new\\u001b\[2J/su);
  });
});
