import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { type ProjectFiles, type Proposer, readToml } from './proposal.ts';

const PYTEST_FILES = ['pytest.ini', '.pytest.ini', 'pytest.toml', 'conftest.py'];
const MAY_NAME_PYTEST = ['pyproject.toml', 'setup.cfg', 'tox.ini', 'requirements-dev.txt', 'requirements.txt'];
/** Keeps __pycache__ out of the change, from the worker's own runs too. pytest's cache and uv's .venv ignore themselves. */
const NO_BYTECODE = { PYTHONDONTWRITEBYTECODE: '1' };

const LINTERS = [['ruff', 'check'], ['mypy']];

interface Pyproject {
  project?: { dependencies?: unknown; 'optional-dependencies'?: object };
  'dependency-groups'?: Record<string, unknown>;
  tool?: { uv?: { 'dev-dependencies'?: unknown; workspace?: object } };
}

function testFileIn({ path }: ProjectFiles, folder: string): string | undefined {
  try {
    const name = readdirSync(path(folder)).find((one) => /^(?:test_.*|.*_test|conftest)\.py$/.test(one));
    return name && join(folder, name);
  } catch {
    return undefined;
  }
}

const pyprojectIn = (files: ProjectFiles, folder: string): Pyproject | undefined =>
  readToml(files, join(folder, 'pyproject.toml'));

/** The flags with which `uv sync` installs pytest, or nothing if the project does not list it. */
function flagsForPytest({ project, tool, 'dependency-groups': groups }: Pyproject): string[] | undefined {
  const hasPytest = (list: unknown): boolean => /"pytest/.test(JSON.stringify(list ?? []));
  if ([project?.dependencies, groups?.dev, tool?.uv?.['dev-dependencies']].some(hasPytest)) return [];
  for (const [flag, lists] of Object.entries({ '--group': groups, '--extra': project?.['optional-dependencies'] }))
    for (const [name, list] of Object.entries(lists ?? {})) if (hasPytest(list)) return [flag, name];
  return undefined;
}

export const python: Proposer = async (files) => {
  const { read, path, folders } = files;
  const sign =
    PYTEST_FILES.find((name) => read(name) !== undefined) ??
    MAY_NAME_PYTEST.find((name) => /\bpytest\b/.test(read(name) ?? '')) ??
    ['tests', 'test', '.'].map((folder) => testFileIn(files, folder)).find(Boolean);
  if (!sign) return undefined;

  const pyproject = pyprojectIn(files, '.');
  if (!pyproject && read('pyproject.toml') !== undefined)
    files.note('pyproject.toml is not valid TOML, and was passed over.');
  const linters = LINTERS.filter(
    ([name = '']) => name in (pyproject?.tool ?? {}) || read(`${name}.toml`) !== undefined,
  );
  const top = folders.find((folder) => pyprojectIn(files, folder)?.tool?.uv?.workspace);
  const lockfile = [top ?? '.', '.'].map((folder) => join(folder, 'uv.lock')).find((name) => existsSync(path(name)));
  if (pyproject && (lockfile || pyproject.tool?.uv)) {
    const flags = flagsForPytest(pyproject);
    const locked = lockfile && (await files.isInWorktree(lockfile)) ? ['--locked'] : [];
    const check = ['uv', 'run', ...(flags ? [] : ['--with', 'pytest']), 'pytest'];
    const setup = ['uv', 'sync', ...locked, ...(flags ?? [])];
    return {
      from: [sign, ...(lockfile ? [lockfile] : [])],
      setup,
      check,
      allow: check,
      alsoAllow: linters.map((linter) => ['uv', 'run', ...linter]),
      offline: {
        // After an edit to pyproject.toml, `uv run` would fetch what builds the project.
        env: { ...NO_BYTECODE, UV_NO_SYNC: '1' },
        ...(!flags && {
          setup: ['sh', '-c', `${setup.join(' ')} && uv pip install pytest`],
          check: ['uv', 'run', 'pytest'],
        }),
      },
      env: NO_BYTECODE,
    };
  }
  // A worktree has no virtual environment, so it borrows the project's.
  const venv = ['.venv', 'venv'].find((name) => existsSync(path(`${name}/bin/pytest`)));
  const program = (name: string): string =>
    venv && existsSync(path(`${venv}/bin/${name}`)) ? path(`${venv}/bin/${name}`) : name;
  const check = [program('pytest')];
  const alsoAllow = linters.map(([name = '', ...args]) => [program(name), ...args]);
  // An editable install would otherwise import the user's code, and not the worker's.
  const env = { ...NO_BYTECODE, PYTHONPATH: existsSync(path('src')) ? 'src:.' : '.' };
  return { from: [sign], check, allow: check, alsoAllow, borrows: venv, env };
};
