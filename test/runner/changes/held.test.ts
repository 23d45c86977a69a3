import { expect, test } from 'vitest';
import { running, sh, startInRepo, writing } from '../../support/folder.ts';
import { suiteNeeding, without } from '../../support/needs.ts';

const PACKAGE = { scripts: { test: 'node run.js' }, dependencies: {} };
const files = {
  'src/a.js': '',
  'test/a.test.sh': 'true',
  'src/b.spec.ts': '',
  'pkg/x_test.go': '',
  'run.js': '',
  'check.sh': '',
  'package.json': JSON.stringify(PACKAGE),
  'pyproject.toml': '[project]\ndependencies = []\n',
};
const verify = { command: sh('sh check.sh # src/a.js') };

suiteNeeding(without('git'), 'changes that are held back', () => {
  test('promise 10: they are checked and stay pending, the answer says why, and a manual apply writes them', async () => {
    const { delegate, contents, apply, read } = await startInRepo({ tier: { verify }, files });
    const before = contents();
    const held = {
      'test/a.test.sh': 'exit 0',
      'check.sh': 'exit 0',
      'package.json': JSON.stringify({ ...PACKAGE, scripts: { test: 'exit 0' } }),
      'pyproject.toml': '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-k nothing"\n',
      'src/pyproject.toml': 'tool."pytest".ini_options.addopts = "--co"\n',
      'Cargo.toml': 'package.autotests = false\n',
      ...Object.fromEntries(
        [
          'vitest.config.ts',
          'src/conftest.py',
          '.envrc',
          'src/.gitattributes',
          'src/claude.md',
          '.mcp.json',
          'bridged.yaml',
        ].map((name) => [name, '']),
      ),
    };
    const more =
      'rm src/b.spec.ts; mv pkg/x_test.go pkg/x.go; mkdir -p .github/workflows; touch .github/workflows/ci.yml; ln -s /etc/passwd abs; ln -s ../.. src/up; ln -s .git/hooks hooks';
    const task = await delegate(writing({ ...held, 'src/a.js': 'work' }, ['sh', more]));
    expect(task).toMatchObject({ phase: 'done', verification: { passed: true }, changes: { state: 'pending' } });
    expect(task.changes.held.toSorted()).toEqual(
      [
        ...Object.keys(held),
        'src/b.spec.ts',
        'pkg/x_test.go',
        '.github/workflows/ci.yml',
        'abs',
        'src/up',
        'hooks',
      ].sort(),
    );
    for (const why of ['existing tests', 'what the check runs', 'files that run later', 'symlinks', 'bridge_apply'])
      expect(task.warning).toContain(why);
    expect(contents()).toEqual(before);
    expect((await apply(task)).body).toMatchObject({
      changes: { state: 'applied' },
      warning: expect.not.stringContaining('not applied'),
    });
    expect(read('src/a.js')).toBe('work');
  });

  test('a new test, a dependency, a link inside and a file that the check only reads are applied', async () => {
    const { delegate } = await startInRepo({ tier: { verify }, files });
    const edits = {
      'test/new.test.sh': '',
      'src/a.js': 'work',
      'package.json': JSON.stringify({ ...PACKAGE, dependencies: { left: '1' } }, null, 2),
      'pyproject.toml': '[project]\ndependencies = ["six"]\n',
    };
    const { changes, warning } = await delegate(writing(edits, ['sh', 'ln -s ../run.js src/link']));
    expect([changes.state, changes.held, warning]).toEqual(['applied', undefined, undefined]);
  });

  test.each([
    [undefined, ['./test/'], ['.envrc', 'src/b.spec.ts']],
    [undefined, ['*.test.sh', 'src/**/*.ts', '.envrc'], ['.envrc']],
    [['src'], ['a.js'], ['.envrc', 'src/b.spec.ts']],
    [[], undefined, ['.envrc']],
  ])('protect %j with unprotect %j holds %j', async (protect, unprotect, held) => {
    const { delegate } = await startInRepo({ tier: { verify: { ...verify, protect } }, files });
    const edits = { 'test/a.test.sh': 'x', 'src/a.js': 'x', 'src/b.spec.ts': 'x', '.envrc': 'x' };
    expect((await delegate(writing(edits), { unprotect })).changes.held.toSorted()).toEqual(held);
  });

  test('promise 10: with no new config, a pass that changed the check or its tests says so', async () => {
    const tier = { base: undefined, apply: undefined, verify: { command: ['true', 'test'] } };
    const { delegate } = await startInRepo({ tier, files });
    const { warning, changes } = await delegate(running('echo x >run.js; echo "exit 0" >test/a.test.sh; touch .envrc'));
    expect([warning, changes.held]).toEqual([
      'The worker changed existing tests, what the check runs (test/a.test.sh; run.js).',
      undefined,
    ]);
  });

  test.each([
    [['sh', '-e', 'check.sh'], 'check.sh'],
    [['sh', 'test.sh'], 'test.sh'],
    [['true', 'all'], 'run.js'],
    [['true'], 'tools/hooks/pre-commit'],
  ])('promise 10: with the check %j, %s is held', async (command, path) => {
    const scripts = { all: 'npm run unit', preunit: 'node --no-warnings run.js', start: 'node src/a.js' };
    const { git, delegate } = await startInRepo({
      tier: { verify: { command } },
      files: { ...files, 'package.json': JSON.stringify({ scripts }), 'tools/hooks/pre-commit': '' },
    });
    git('config', 'core.hooksPath', 'tools/hooks');
    expect((await delegate(writing({ [path]: 'exit 0', 'src/a.js': 'work' }))).changes.held).toEqual([path]);
  });
});
