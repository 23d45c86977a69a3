import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { blocksOf, read } from '../docs/manual.ts';
import { endpointIn } from '../support/endpoint.ts';
import { commandLine } from '../support/process.ts';
import { repoIn } from '../support/repo.ts';
import { OWNER_TOKEN, ROOT, sandbox } from '../support/sandbox.ts';

const INSTALLS_MS = 600_000;
const MAX_INSTALL_BYTES = 45_000_000;

const dir = mkdtempSync(join(tmpdir(), 'br-package-'));
const [clone, prefix, user] = ['clone', 'prefix', 'user'].map((name) => join(dir, name));
let packed;

const run = (cwd, [file, ...args], env = process.env) =>
  promisify(execFile)(file, args, { cwd, env, timeout: INSTALLS_MS }).then(
    ({ stdout }) => stdout,
    (error) => Promise.reject(new Error(error.message + error.stdout)),
  );

const install = (cwd, ...args) => run(cwd, ['npm', 'install', '--prefer-offline', '--no-audit', ...args]);

async function fromTarball() {
  const printed = await run(ROOT, ['npm', 'pack', '--json', '--foreground-scripts=false', '--pack-destination', dir]);
  [packed] = Object.values(JSON.parse(printed));
  await install(dir, '-g', '--prefix', prefix, `./${packed.filename}`);
}

/** The repository is a copy, so that changes which are not committed yet are tested too. */
async function fromGit() {
  const names = (
    await run(ROOT, ['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard', '--exclude=node_modules'])
  ).split('\0');
  for (const name of names) if (name && existsSync(join(ROOT, name))) cpSync(join(ROOT, name), join(clone, name));
  repoIn({ project: clone, env: { PATH: process.env.PATH, HOME: dir } }, {});
  mkdirSync(user);
  writeFileSync(join(user, 'package.json'), '{"type": "module"}');
  await install(user, `git+${pathToFileURL(clone)}`);
}

beforeAll(async () => {
  const failed = (await Promise.allSettled([fromTarball(), fromGit()])).find(({ reason }) => reason);
  if (failed) throw failed.reason;
}, INSTALLS_MS);
afterAll(() => rmSync(dir, { recursive: true, force: true }));

/** PATH has only Node, so no agent of this machine's is found. */
async function newUser(program) {
  const box = sandbox();
  const PATH = join(box.dir, 'bin');
  mkdirSync(PATH);
  symlinkSync(process.execPath, join(PATH, 'node'));
  const bridged = commandLine(box, { command: [program], env: { PATH } });
  expect(await bridged(['init', '--base-url', (await endpointIn(box)).url])).toMatchObject({ code: 0 });
  return bridged;
}

test.each([
  ['the tarball', join(prefix, 'bin/bridged')],
  ['a git URL', join(user, 'node_modules/.bin/bridged')],
])('installed from %s, it completes a round trip, speaks MCP and serves the page', async (_, program) => {
  const bridged = await newUser(program);
  expect(await bridged(['doctor'])).toMatchObject({ code: 0 });
  expect(await bridged(['delegate', 'coder', 'Say hello.'])).toMatchObject({ code: 0, stdout: 'hello\n' });
  const listed = await bridged(['mcp'], { input: '{"jsonrpc":"2.0","id":1,"method":"tools/list"}\n' });
  expect(JSON.parse(listed.stdout).result.tools[0].name).toBe('bridge_send');
  const { url } = await bridged.json(['ui']);
  expect(await (await fetch(url)).text()).toContain('ui/app.js');
  expect(await (await fetch(new URL('ui/app.js', url))).text()).toContain('ui/sessions');
});

test('the tarball holds only what runs, and its declarations', () => {
  const paths = packed.files.map(({ path }) => path);
  const scripts = new Set(['bridged.js', 'builtin.js', 'check-store.js', 'index.js', 'handler.js']);
  for (const name of scripts) {
    const text = readFileSync(join(prefix, 'lib/node_modules/bridged/dist', name), 'utf8');
    for (const [, imported] of text.matchAll(/(?:from |import |import\()"\.\/([\w-]+\.js)"/g)) scripts.add(imported);
  }
  expect(paths.filter((path) => !/^dist\/types\/.*\.d\.ts$/.test(path)).sort()).toEqual(
    [
      'LICENSE',
      'README.md',
      'bridged.schema.json',
      'package.json',
      'dist/NOTICES.txt',
      ...[...scripts].map((name) => `dist/${name}`),
    ].sort(),
  );
});

test('a global install takes less than 45 MB', async () => {
  expect(Number.parseInt(await run(dir, ['du', '-sk', prefix]), 10) * 1024).toBeLessThan(MAX_INSTALL_BYTES);
});

test('the declarations import only packages that are installed with them', () => {
  const installed = join(prefix, 'lib/node_modules/bridged');
  const imported = packed.files
    .filter(({ path }) => path.endsWith('.d.ts'))
    .flatMap(
      ({ path }) =>
        readFileSync(join(installed, path), 'utf8').match(/(?<=(?:from |import\()['"])(?:@[\w-]+\/)?\w[\w:-]*/g) ?? [],
    );
  expect(imported).toContain('hono');
  expect(imported.filter((name) => !existsSync(join(installed, 'node_modules', name)))).toEqual([]);
});

test("a program with no other package, not even Node's types, mounts the app in its own Hono", async () => {
  writeFileSync(
    join(user, 'mount.ts'),
    `import { createApp, memoryStore, openCore, parseConfig, systemClock, type TaskView } from 'bridged';
    import { Hono } from 'hono';
    const core = await openCore({ config: parseConfig({}), store: memoryStore(), clock: systemClock, log: console });
    const app = createApp({ core, ownerToken: 'x', hooks: {} });
    // @ts-expect-error Neither Hono's types nor those inferred by valibot fall back to \`any\`.
    app.noSuchMethod;
    // @ts-expect-error
    const _status: TaskView['status'] = 7;
    console.log(app instanceof Hono, (await new Hono().route('/', app).request('/healthz')).status);`,
  );
  const options = ['--strict', '--module', 'nodenext', '--target', 'es2023'];
  await run(user, [join(ROOT, 'node_modules/.bin/tsc'), ...options, 'mount.ts']);
  expect(await run(user, [process.execPath, 'mount.js'], {})).toBe('true 200\n');
});

test('the licences of the bundled packages come along', () => {
  const notices = readFileSync(join(prefix, 'lib/node_modules/bridged/dist/NOTICES.txt'), 'utf8');
  for (const name of ['hono', 'zod', 'ioredis', 'ai', 'preact', 'ajv'])
    expect(notices).toContain(readFileSync(join(ROOT, 'node_modules', name, 'LICENSE'), 'utf8').trim());
});

test("the exports and their declarations resolve, and the manual's client example runs", async () => {
  writeFileSync(join(user, 'example.ts'), blocksOf(read('docs/api.md'), 'ts')[0]);
  writeFileSync(
    join(user, 'exports.ts'),
    `import { createRequire } from 'node:module';
    import { type Client, createApp, type Host, memoryStore, openCore, parseConfig, type Store, systemClock } from 'bridged';
    import { createApp as standalone } from 'bridged/handler';
    // @ts-expect-error A task needs a message, which declarations that fell back to \`any\` would not know.
    const _send = (client: Client) => client.send({ session: 'default' });
    // @ts-expect-error
    const _host: Host = {};
    const store: Store = memoryStore();
    const log = { debug() {}, info() {}, warn() {}, error() {} };
    const core = await openCore({ config: parseConfig({}), store, clock: systemClock, log });
    for (const create of [createApp, standalone])
      console.log((await create({ core, ownerToken: 'x', hooks: {} }).request('/healthz')).status);
    console.log(createRequire(import.meta.url)('bridged/bridged.schema.json').title);`,
  );
  const types = ['--types', 'node', '--typeRoots', join(ROOT, 'node_modules/@types')];
  await run(user, [
    join(ROOT, 'node_modules/.bin/tsc'),
    '--strict',
    '--module',
    'nodenext',
    '--target',
    'es2023',
    ...types,
    'example.ts',
    'exports.ts',
  ]);
  expect(await run(user, [process.execPath, 'exports.js'], {})).toBe('200\n200\nbridged.yaml\n');

  const bridged = await newUser(join(user, 'node_modules/.bin/bridged'));
  const { url } = await bridged.json(['serve', '--detach', '--port', '0']);
  expect(await run(user, [process.execPath, 'example.js'], { BRIDGED_URL: url, BRIDGED_TOKEN: OWNER_TOKEN })).toBe(
    'hello\n',
  );
});
