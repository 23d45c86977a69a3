import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startBuiltin } from '../../adapters/agents/builtin/start.ts';
import { startBridge } from '../../support/bridge.ts';
import { chatModelIn } from '../../support/chat-model.ts';
import { refusal } from '../../support/client.ts';
import { sh, startInRepo } from '../../support/folder.ts';
import { noSandbox, suiteNeeding } from '../../support/needs.ts';
import { commandLine } from '../../support/process.ts';
import { repoIn } from '../../support/repo.ts';
import { OWNER_TOKEN, sandbox } from '../../support/sandbox.ts';
import { boxedBridge, put } from '../../support/sandboxed.ts';
import { script } from '../../support/texts.ts';

const FILE = { 'a.txt': 'one\ntwo\nthree\n' };
const at = (path, lines = '1', note) => ({ path, lines, note });
const GOOD = [at('a.txt', '2')];

/** The test plays an attached worker, whose folder is the project's. */
async function attached({ files = FILE, tier, settings, box = sandbox(), env } = {}) {
  put(box.project, files);
  const tiers = { remote: { host: 'attached', ...tier } };
  const bridge = await startBridge({ storage: { url: 'memory' }, ...settings, tiers }, { box, env });
  const worker = await bridge.attach();
  const begin = async () => {
    await bridge.queue(worker.name, 'look');
    return (await worker.inbox()).task_id;
  };
  /** Replies to a new task, and returns its end. */
  async function cite(citations, more) {
    const id = await begin();
    expect((await worker.reply(id, 'found', { citations, ...more })).status).toBe(200);
    return bridge.end(id);
  }
  return { box, bridge, worker, begin, cite };
}

/** With no revision, a task's error says what was wrong with its first reply. */
const NO_REVISION = { verify: { command: ['true'], max_revisions: 0 } };

test('a task shows the lines that were there at the reply, however a model writes them', async () => {
  const { box, bridge, cite } = await attached();
  const spellings = ['2-3', 'L2-L3', '2–3', '2:3', ' 2 - 3 ', 'lines 2 to 3', '#L2-3', '2..3'];
  for (const lines of spellings)
    expect((await cite([at('a.txt', lines)])).citations).toEqual([{ path: 'a.txt', lines: '2-3', text: 'two\nthree' }]);
  const given = [
    { ...at(join(box.project, 'a.txt'), 1, 'the first'), text: 'made up' },
    at('./x/../a.txt', '3, 1', null),
  ];
  const { task_id, citations } = await cite(given);
  expect(citations).toEqual([
    { path: 'a.txt', lines: '1', note: 'the first', text: 'one' },
    { path: 'a.txt', lines: '3', text: 'three' },
  ]);
  put(box.project, { 'a.txt': 'changed' });
  expect((await bridge.get(`/history/${task_id}`)).body.citations).toEqual(citations);
});

test('any text file can be cited, and a long text is cut', async () => {
  const windows = '\ufeffé one\r\n\r\nlast';
  const files = {
    crlf: windows,
    le: Buffer.from(windows, 'utf16le'),
    be: Buffer.from(windows, 'utf16le').swap16(),
    minified: `${'x'.repeat(7999)}😀${'x'.repeat(1e6)}`,
    log: 'a line of a log\n'.repeat(600_000),
  };
  const { box, cite } = await attached({ files, tier: NO_REVISION });
  symlinkSync('crlf', join(box.project, 'link'));
  const { citations } = await cite([
    ...['crlf', 'le', 'be', 'link'].map((path) => at(path, '1-3')),
    at('crlf', '2'),
    at('minified'),
    at('log', '500000'),
  ]);
  expect(citations.map(({ text }) => text)).toEqual([
    ...Array(4).fill('é one\n\nlast'),
    '',
    `${'x'.repeat(7999)}[… cut …]`,
    'a line of a log',
  ]);
  expect((await cite([at('log', '599999')])).error.message).toContain('only its first 524288 lines can be cited');
});

test('nothing is read outside the folder, under deny_read, in .git or in the state folder', async () => {
  const box = sandbox();
  repoIn(box);
  put(box.dir, { 'home/key': 'private' });
  const files = { ...FILE, '.env': 'private', 'conf/key': 'private', 'other/key': 'private', bin: 'a\0b', empty: '' };
  const deny_read = ['.env*', 'conf/key', join(box.project, 'other')];
  const settings = { state_dir: join(box.project, 'state') };
  const { cite } = await attached({ box, files, settings, tier: { ...NO_REVISION, deny_read } });
  put(box.project, { 'state/token': 'private' });
  const links = { out: box.home, env: '.env', git: '.git', nowhere: join(box.home, 'none'), loop: 'loop' };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(box.project, name));
  execFileSync('mkfifo', [join(box.project, 'pipe')]);
  const wrong = {
    'does not lead to a file inside': ['../home/key', join(box.home, 'key'), 'out/key', 'out/none', 'nowhere', 'loop'],
    'is under deny_read': ['.env', '.env.none', 'env', 'conf/key', 'other/key'],
    'is in .git': ['.git/config', 'git/config'],
    "is one of bridged's own files": ['state/token'],
    'is not a file': ['pipe', 'conf', '.'],
    'is not a text file': ['bin'],
    'has only 0 lines': ['empty'],
    'does not exist': ['b.txt', 'a.txt/b', 'a\0'],
  };
  for (const [problem, paths] of Object.entries(wrong)) {
    const task = await cite([...paths.map((path) => at(path)), ...GOOD]);
    for (const path of paths) expect(task.error.message).toContain(`${JSON.stringify(path)} (lines 1) ${problem}`);
    expect(task.citations).toEqual([{ path: 'a.txt', lines: '2', text: 'two' }]);
  }
});

test.runIf(process.platform === 'linux')('a link that is swapped in meanwhile is not followed', async () => {
  const { box, cite } = await attached({ files: { 'real/f': 'public\n'.repeat(20) }, tier: NO_REVISION });
  put(box.home, { f: 'private\n'.repeat(20) });
  symlinkSync(box.home, join(box.project, 'link'));
  const swap = `const { renameSync: mv } = require('fs'); console.log();
    for (;;) for (const name of ['real', 'link']) { mv(name, 'd'); mv('d', name); }`;
  const swapper = spawn(process.execPath, ['-e', swap], { cwd: box.project });
  const gone = once(swapper, 'exit');
  onTestFinished(async () => void (swapper.kill('SIGKILL') && (await gone)));
  await once(swapper.stdout, 'data');
  const citations = Array.from({ length: 20 }, (_, line) => at('d/f', line + 1));
  for (let round = 0; round < 40; round++) expect(JSON.stringify(await cite(citations))).not.toContain('private');
});

test('secrets are redacted, also where a citation holds only a part of one', async () => {
  const env = { API_KEY: 'a-passed-secret', PEM_KEY: 'first-half\nsecond-half' };
  const files = { f: `key = ${env.API_KEY};\n${env.PEM_KEY}\nend\n`, long: `${'x'.repeat(7990)}${env.API_KEY}` };
  const { cite } = await attached({ files, env, tier: { pass_env: Object.keys(env) } });
  const { citations } = await cite([at('f', '1', env.API_KEY), at('f', '2'), at('f', '2-4'), at('long')]);
  expect(citations.map(({ text }) => text)).toEqual(['key = [secret];', '[secret]', '[secret]\nend', '[secret]']);
  expect(citations[0].note).toBe('[secret]');
});

test('what is wrong in itself is refused at once, and costs no revision', async () => {
  const { bridge, worker, begin } = await attached();
  const id = await begin();
  const refused = [
    [Array(21).fill(GOOD[0]), /at most 20/],
    [Array(11).fill(at('a.txt', '1,2')), /at most 20 ranges/],
    [[at('a.txt', '1-201')], /more than 200 lines/],
    ...['0', '3-1', '', 'all', 1.5, -1].map((lines) => [[at('a.txt', lines)], /citations.0.lines.*is no range/]),
    [[{ path: 'a.txt' }], /citations.0.lines` is missing/],
    [[at('x'.repeat(501))], /path.*at most 500/],
    [[at('a.txt', '1', 'x'.repeat(301))], /note.*at most 300/],
  ];
  for (const [citations, message] of refused)
    expect(await worker.reply(id, 'x', { citations })).toEqual(refusal(400, 'invalid_request', message));
  expect(await bridge.reply(id, 'x', { citations: GOOD })).toEqual(refusal(400, 'invalid_request', /owner/));
  expect((await bridge.task(id)).phase).toBe('running');
});

test('a worker is told that it must cite, and gets two revisions', async () => {
  const { bridge, worker, begin, cite } = await attached({ tier: { requires_citations: true } });
  const schemaFor = async (token) =>
    (await (await bridge.mcp(token)).listTools()).tools.find(({ name }) => name === 'bridge_reply').inputSchema;
  expect((await schemaFor(worker.token)).properties.citations.description).toContain('Required');
  expect((await schemaFor(OWNER_TOKEN)).properties).not.toHaveProperty('citations');

  const id = await begin();
  expect([await worker.inbox(), await worker.task(id)]).toMatchObject(Array(2).fill({ requires_citations: true }));
  await worker.reply(id, 'first', { citations: [] });
  expect((await worker.inbox()).news).toContain('It has no citations');
  await worker.reply(id, 'second', { citations: [at('a.txt', '3-4')] });
  expect((await worker.inbox()).news).toContain('"a.txt" (lines 3-4) has only 3 lines.');
  await worker.reply(id, 'third');
  expect(await bridge.end(id)).toMatchObject({
    result: 'third',
    error: { code: 'verification_failed', message: expect.stringMatching(/after 2 revisions. It has no citations/) },
  });

  expect((await cite(undefined, { status: 'failed' })).error.code).toBe('worker_failed');
  expect(await cite([at('none'), ...GOOD], { status: 'failed' })).toMatchObject({
    error: { code: 'worker_failed' },
    citations: [{ text: 'two' }],
  });
});

test('a repeated reply is no conflict, and neither its worker nor a late reply is given any text', async () => {
  const { bridge, worker, begin, cite } = await attached();
  const { task_id } = await cite(GOOD);
  expect((await worker.reply(task_id, 'found', { citations: GOOD })).status).toBe(200);
  expect((await bridge.task(task_id)).late_reply).toBeUndefined();
  expect((await worker.task(task_id)).citations).toBeUndefined();

  const id = await begin();
  await bridge.cancel(id);
  await worker.reply(id, 'late', { citations: GOOD });
  expect((await bridge.task(id)).late_reply).toEqual({ result: 'late' });
});

const LONG = Array.from({ length: 20 }, (_, n) => [`${'"'.repeat(200)}${n}`, `${n} "é😀\t`.repeat(n * 50)]);
const citeLong = (cite) => cite(LONG.map(([path]) => at(path, '1', '語'.repeat(300))));

test('every page of JSON fits, and the pages hold every citation whole', async () => {
  const { bridge, cite } = await attached({
    files: Object.fromEntries(LONG.map(([path, text]) => [path, `${text}\n`])),
  });
  const { task_id } = await citeLong(cite);
  const lead = await bridge.mcp();
  for (const limit of [undefined, 777]) {
    const texts = new Map();
    for (let offset = 0; offset !== undefined; ) {
      const answer = await lead.callTool({ name: 'bridge_status', arguments: { task_id, offset, limit } });
      expect(Buffer.byteLength(answer.content[0].text)).toBeLessThanOrEqual(10_000);
      for (const { path, text } of answer.structuredContent.citations) {
        expect(text.isWellFormed()).toBe(true);
        texts.set(path, (texts.get(path) ?? '') + text);
      }
      offset = answer.structuredContent.next_offset;
    }
    expect([...texts]).toEqual(LONG);
  }
});

test('a short result leaves the rest of its page to the citations', async () => {
  const { bridge, cite } = await attached({ files: { f: 'x'.repeat(8000) } });
  const { task_id } = await cite([at('f')]);
  const page = await (await bridge.mcp()).callTool({ name: 'bridge_status', arguments: { task_id } });
  expect(page.structuredContent.citations[0].text).toHaveLength(8000);
});

test('a brief answer and the command line show the lines', async () => {
  const files = { ...FILE, ...Object.fromEntries(LONG.map(([path, text]) => [path, `${text}\n`])) };
  const { box, bridge, cite } = await attached({ files, settings: { mcp: { answers: 'brief' } } });
  const lead = await bridge.mcp();
  const read = async (input) => (await lead.callTool({ name: 'bridge_status', arguments: input })).content[0].text;
  const { task_id } = await cite([at('a.txt', '2-3', 'see\nhere')]);
  const shown = 'Cited lines, as bridged read them:\n[a.txt:2-3] see here\ntwo\nthree';
  expect(await read({ task_id })).toContain(`\nfound\n${shown}`);
  expect(await commandLine(box)(['wait', task_id], { env: { BRIDGED_URL: bridge.url() } })).toMatchObject({
    stdout: 'found\n',
    stderr: expect.stringContaining(shown),
  });

  const long = await citeLong(cite);
  let whole = '';
  for (let offset = 0; !Number.isNaN(offset); ) {
    const page = await read({ task_id: long.task_id, offset });
    expect(Buffer.byteLength(page)).toBeLessThanOrEqual(10_000);
    const [, body, next] = /^.*?\n(.*?)(?:\n\[More: bridge_status, offset (\d+)\])?$/s.exec(page);
    [whole, offset] = [whole + body, Number(next)];
  }
  for (const [, text] of LONG) expect(whole).toContain(text);
});

test('in a worktree, citations and the check share the revisions, and only a cited change is applied', async () => {
  const verify = { command: sh('test -e fixed'), max_revisions: 2 };
  const { delegate, read, contents } = await startInRepo({ tier: { requires_citations: true, verify } });
  const cited = ['cite', [at('new')]];
  const task = await delegate(script(cited, ['write', { new: 'mine\n' }], cited, ['write', { fixed: '' }], cited));
  expect(task).toMatchObject({
    result: expect.stringContaining('`sh -c test -e fixed` exited with 1'),
    citations: [{ path: 'new', text: 'mine' }],
    verification: { passed: true, revisions: 2 },
  });
  expect(read('new')).toBe('mine\n');

  const uncited = await delegate(script(['write', { other: '' }], ['reply', '1'], ['reply', '2'], ['reply', '3']));
  expect(uncited).toMatchObject({
    error: { code: 'verification_failed' },
    changes: { state: 'pending', files: [{ path: 'other' }] },
  });
  expect(contents()).not.toHaveProperty('other');
});

test('promise 9: a task whose worker ends before it can cite again shows its changes', async () => {
  const { delegate, bridge, box } = await startInRepo();
  const { store } = bridge;
  const { get } = store;
  // The review reads the reply only once the worker is known to have gone.
  store.get = async (key) => {
    const record = await get(key);
    if (!record?.includes('"path":"absent"')) return record;
    store.get = get;
    process.kill(box.journal('started')[0], 'SIGKILL');
    await expect.poll(() => bridge.logs.map(({ message }) => message)).toContain('worker lost');
    return record;
  };
  expect(await delegate(script(['write', { new: 'mine' }], ['cite', [at('absent')]]))).toMatchObject({
    error: { code: 'worker_lost' },
    changes: { state: 'pending', files: [{ path: 'new' }] },
  });
});

test("a parent is told its child's lines, which obey the parent's deny_read", async () => {
  const box = sandbox();
  const { delegate } = await startInRepo({
    box,
    files: { ...FILE, 'sub/key': 'private' },
    tier: { delegates_to: ['child'], deny_read: ['sub/key'] },
    settings: { tiers: { child: box.scripted('headless') } },
  });
  const task = script(['hold'], ['cite', [at('sub/key')]], ['cite', [at('mine')]]);
  const parent = delegate(
    script(
      ['write', { mine: 'in the worktree' }],
      ['delegate', { target: 'child', task, wait_s: 0 }],
      ['rest'],
      ['reply'],
    ),
  );
  await expect.poll(() => box.journal('step')).toEqual(expect.arrayContaining(['rest', 'hold']));
  process.kill(box.journal('started')[1], 'SIGUSR2');
  expect((await parent).result).toMatch(/"sub\/key" \(lines 1\) is under deny_read.*\[mine:1\]\nin the worktree$/s);
});

test('the builtin agent reads numbered lines, and a last message goes back for its citations', async () => {
  const box = sandbox();
  put(box.project, FILE);
  const seen = [];
  const model = await chatModelIn(box, function* () {
    seen.push(yield { tool: 'read_file', input: { path: 'a.txt', from_line: 2 } });
    seen.push(yield { text: 'It is two.' });
    yield { tool: 'bridge_reply', input: { result: 'It is two.', citations: [at('a.txt', 2)] } };
  });
  const bridge = await startBuiltin(box, model.url, { requires_citations: true, reply: 'final_message' });
  expect(await bridge.delegate('t', 'What follows one?')).toMatchObject({
    phase: 'done',
    citations: [{ text: 'two' }],
  });
  expect(seen).toEqual(['2\ttwo\n3\tthree\n', expect.stringMatching(/no citations.*call bridge_reply/s)]);
  const { parameters } = model.requests[0].tools.find((tool) => tool.function.name === 'bridge_reply').function;
  expect(parameters.required).toEqual(['result', 'citations']);
});

suiteNeeding(noSandbox, 'in a sandbox', () => {
  test('a worker cannot cite through its own links, or by replacing its folder with one', async () => {
    const box = sandbox();
    repoIn(box, { 'sub/a.txt': 'one\n' });
    put(box.dir, { 'home/key': 'private', 'project/.env': 'private' });
    const tier = { isolation: 'worktree', deny_read: ['.env'], ...NO_REVISION };
    const { bridge } = await boxedBridge(tier, { box });
    const links = `ln -s ${box.home}/key key; ln -s ${box.project}/.env env`;
    const linked = await bridge.delegate('t', script(['sh', links], ['cite', [at('key'), at('env'), at('sub/a.txt')]]));
    expect(linked.citations).toEqual([{ path: 'sub/a.txt', lines: '1', text: 'one' }]);
    expect(linked.error.message.match(/does not lead to a file inside/g)).toHaveLength(2);

    const replace = `cd ..; mv sub old; ln -s ${box.home} sub`;
    const moved = await bridge.delegate('t', script(['sh', replace], ['cite', [at('key')]]), { cwd: 'sub' });
    expect([moved.citations, moved.error.message]).toEqual([[], expect.stringContaining('does not lead')]);
  });
});
