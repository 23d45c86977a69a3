import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { gitFor } from '../../src/adapters/git/index.ts';
import { proposeCommands } from '../../src/cli/proposals/index.ts';
import { sandbox } from '../support/sandbox.ts';

const manifest = (script = 'jest', more = {}) =>
  JSON.stringify({ scripts: { test: script }, devDependencies: { jest: '*' }, ...more }, null, 1);
const NPM = { 'package.json': manifest() };
const FRESH = 'npm install --no-package-lock';

/** The project is the repository's folder `app` if the files have one. */
async function proposalFor(files) {
  const box = sandbox();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(box.project, name)), { recursive: true });
    writeFileSync(join(box.project, name), text);
  }
  execFileSync('git', ['init', '-q', '--template='], { cwd: box.project, env: box.env });
  const folder = join(box.project, Object.keys(files).some((name) => name.startsWith('app/')) ? 'app' : '');
  const project = { folder, env: box.env };
  return proposeCommands(gitFor(project, box.state, 'test')(), project, box.project);
}

test.each([
  [{ ...NPM, 'package-lock.json': '' }, 'npm ci', 'npm test'],
  [{ ...NPM, 'package-lock.json': '', '.gitignore': '*-lock.json' }, FRESH, 'npm test'],
  [{ 'package.json': `\ufeff${manifest().replaceAll('\n', '\r\n')}` }, FRESH, 'npm test'],
  [{ 'package.json': manifest('node --test', { devDependencies: {} }) }, undefined, 'npm test'],
  [{ 'package.json': manifest('tsc && vitest') }, FRESH, 'npm test -- --run'],
  [{ 'package.json': manifest('vitest run') }, FRESH, 'npm test'],
  [{ 'package.json': manifest('react-scripts test') }, FRESH, 'npm test -- --watchAll=false'],
  [
    { 'package.json': manifest('', { scripts: { test: 'jest --watch', 'test:ci': 'jest' } }) },
    FRESH,
    'npm run test:ci',
  ],
  [{ ...NPM, 'pnpm-lock.yaml': '', 'package-lock.json': '' }, 'pnpm install --frozen-lockfile', 'pnpm test'],
  [{ ...NPM, 'yarn.lock': '# yarn lockfile v1' }, 'yarn install --frozen-lockfile', 'yarn test'],
  [{ ...NPM, 'yarn.lock': '#\r\n__metadata:\r\n' }, 'yarn install --immutable', 'yarn test'],
  [{ 'package.json': manifest('jest', { packageManager: 'yarn@4.1.0' }), 'bun.lock': '' }, 'yarn install', 'yarn test'],
  [{ ...NPM, 'bun.lockb': '', 'yarn.lock': '' }, 'bun install --frozen-lockfile', 'bun run test'],
  [
    { 'package.json': '{"workspaces": ["./a*"]}', 'package-lock.json': '', 'app/package.json': manifest() },
    'npm ci --prefix ..',
    'npm test',
  ],
  [{ ...NPM, 'yarn.lock': '', 'app/package.json': manifest() }, FRESH, 'npm test'],
  [
    { 'pyproject.toml': '\ufeff[dependency-groups]\r\ndev = ["pytest"]', 'uv.lock': '' },
    'uv sync --locked',
    'uv run pytest',
  ],
  [
    { 'pyproject.toml': '[project.optional-dependencies]\nt = ["pytest"]\n[tool.uv]' },
    'uv sync --extra t',
    'uv run pytest',
  ],
  [{ 'pyproject.toml': '', 'uv.lock': '', 'tests/test_a.py': '' }, 'uv sync --locked', 'uv run --with pytest pytest'],
  [{ 'requirements.txt': 'pytest\r\n' }, undefined, 'pytest'],
  [{ 'Cargo.toml': '\ufeff[workspace]\r\n' }, 'cargo fetch', 'cargo test --workspace'],
  [{ 'Cargo.toml': 'workspace.members = ["a"]' }, 'cargo fetch', 'cargo test --workspace'],
  [{ 'go.mod': '', 'package.json': '{' }, 'go mod download', 'go test ./...'],
  [{ 'package.json': manifest('echo "Error: no test specified" && exit 1') }, undefined, undefined],
  [{ 'package.json': manifest('', { scripts: { test: 'npm run a', a: 'mocha -w' } }) }, undefined, undefined],
  [{ 'package.json': 'null', 'pyproject.toml': '[project]' }, undefined, undefined],
])('for %j, init proposes %s and %s', async (files, setup, check) => {
  const { proposal } = await proposalFor(files);
  expect([proposal?.setup?.join(' '), proposal?.check.join(' ')]).toEqual([setup, check]);
});

test("what a check writes is kept out of the worker's change, or the user is told", async () => {
  const { proposal } = await proposalFor({ 'pytest.ini': '', 'src/a.py': '', '.venv/bin/pytest': '' });
  expect(proposal).toMatchObject({
    check: [expect.stringMatching(/^\/.*\.venv\/bin\/pytest$/)],
    env: { PYTHONDONTWRITEBYTECODE: '1', PYTHONPATH: 'src:.' },
  });
  expect((await proposalFor({ 'Cargo.toml': '' })).notes).toEqual([expect.stringContaining('target/ to .gitignore')]);
  expect((await proposalFor({ 'Cargo.toml': '', '.gitignore': '/target/' })).notes).toEqual([]);
});

test.each([
  [{ 'Cargo.toml': '' }, ['cargo clippy', 'cargo check', 'cargo build']],
  [{ 'go.mod': '' }, ['go vet', 'go build']],
  [{ 'pytest.ini': '', 'pyproject.toml': '[tool.uv]\n[tool.ruff.lint]' }, ['uv run ruff check']],
  [{ 'pytest.ini': '', 'pyproject.toml': '[tool.mypy]' }, ['mypy']],
])('for %j, the worker may also run %j', async (files, commands) =>
  expect((await proposalFor(files)).proposal.alsoAllow.map((argv) => argv.join(' '))).toEqual(commands),
);

test('with no network for the check, the set-up installs a pytest that the project does not list', async () => {
  expect((await proposalFor({ 'pytest.ini': '', 'pyproject.toml': '[tool.uv]' })).proposal.offline).toEqual({
    setup: ['sh', '-c', 'uv sync && uv pip install pytest'],
    check: ['uv', 'run', 'pytest'],
    env: { PYTHONDONTWRITEBYTECODE: '1', UV_NO_SYNC: '1' },
  });
});

const LOCKED = { ...NPM, 'package-lock.json': '{}' };
const withScript = (name, line) => ({
  ...LOCKED,
  'package.json': manifest('', { scripts: { test: 'jest', [name]: line } }),
});

test.each([
  [{ ...LOCKED, '.nvmrc': '20' }, 'package.json package-lock.json .npmrc .nvmrc'],
  [withScript('prepare', 'husky'), 'package.json package-lock.json .npmrc'],
  [{ 'go.mod': '' }, 'go.mod go.sum go.work*'],
  [{ 'Cargo.toml': '', 'Cargo.lock': '' }, 'Cargo.toml Cargo.lock rust-toolchain* .cargo'],
  [{ 'Cargo.toml': '' }, undefined],
  [NPM, undefined],
  [withScript('postinstall', 'node generate.js'), undefined],
  [{ ...LOCKED, 'package-lock.json': '{"packages": {"node_modules/own": {"link": true}}}' }, undefined],
  [{ ...NPM, 'pnpm-lock.yaml': '' }, undefined],
])('for %j, the set-up is reused while these are unchanged: %s', async (files, inputs) => {
  expect((await proposalFor(files)).proposal.setupInputs?.join(' ')).toBe(inputs);
});
