// Which of a worker's changes a person or the lead must look at before they reach the user's folder.

import { realpath } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, posix, relative } from 'node:path';
import { parse } from 'smol-toml';
import type { Rules } from '../../core/model/records/rules.ts';
import type { Worktree } from '../../core/model/records/worker.ts';
import type { ChangedFile, Git } from '../../core/ports/git.ts';
import { matcherOf } from '../../core/util/globs.ts';
import type { Concern } from '../../core/views/warnings.ts';

const USUAL_TESTS = [
  '{test,tests,spec,specs,__tests__,__snapshots__,testdata}/',
  '*.{test,spec,test-d}.*',
  '*_{test,spec}.*',
  'test[_-]*.*',
  '{test,tests}.*',
  '*{Test,Tests}.{java,kt,scala,cs,swift,php}',
];

const SET_UP_THE_CHECK = [
  '{vitest,vite,jest,playwright,cypress,ava,babel,wdio}.{config,workspace,setup}.*',
  '{karma.conf.*,.mocharc*,.taprc,.nycrc*,.c8rc*,.babelrc*,tsconfig*.json,bunfig.toml,deno.json,deno.jsonc}',
  '{.npmrc,.yarnrc,.yarnrc.yml,.pnpmfile.cjs,pnpm-workspace.yaml,.yarn/}',
  '{conftest.py,pytest.ini,.pytest.ini,pytest.toml,tox.ini,noxfile.py,setup.py,setup.cfg,sitecustomize.py}',
  '{build.rs,.cargo/,.config/nextest.toml,.rspec,Rakefile,phpunit.xml*,pom.xml,*.gradle,*.gradle.kts,gradlew,mvnw}',
  '{Makefile,GNUmakefile,justfile,Taskfile.y*ml}',
];

const RUN_LATER = [
  '{.husky/,.githooks/,.pre-commit-config.yaml,lefthook*.y*ml,.lefthook*,.lintstagedrc*,lint-staged.config.*}',
  '{.github/workflows/,.github/actions/,.gitlab-ci.yml,.circleci/,.ci/,.buildkite/,.travis.yml,Jenkinsfile,azure-pipelines.yml}',
  '{.envrc,mise.toml,.mise.toml,.gitattributes,.gitmodules,.lfsconfig,.vscode/,.devcontainer/}',
  '{.claude/,.codex/,.opencode/,.agents/,.cursor/,.gemini/,.mcp.json,opencode.json,opencode.jsonc,bridged.yaml,bridged.yml}',
  '{AGENTS.md,AGENTS.*.md,CLAUDE.md,CLAUDE.*.md,GEMINI.md,.cursorrules,.github/copilot-instructions.md}',
];

const PACKAGE_KEYS = [
  'scripts',
  'config',
  'jest',
  'mocha',
  'ava',
  'tap',
  'babel',
  'nyc',
  'c8',
  'husky',
  'lint-staged',
  'simple-git-hooks',
];

function packageOf(text = '{}'): Record<string, unknown> {
  try {
    return { ...JSON.parse(text.replace(/^\ufeff/, '')) };
  } catch {
    return { scripts: text };
  }
}

/** The values at these dotted keys, however the file spells them. A file that is not TOML counts as a whole. */
function tomlAt(text = '', keys: string[]): unknown {
  try {
    const top = parse(text.replace(/^\ufeff/, ''));
    return keys.map((key) => key.split('.').reduce<unknown>((table, name) => Object(table)[name], top));
  } catch {
    return text;
  }
}

const PYTHON_TOOLS = ['pytest', 'coverage', 'tox', 'hatch', 'poe', 'pdm.scripts', 'mypy'];
const PYPROJECT_KEYS = ['build-system', ...PYTHON_TOOLS.map((tool) => `tool.${tool}`)];
const WORKSPACE_KEYS = ['members', 'default-members', 'exclude'].map((key) => `workspace.${key}`);
const CARGO_KEYS = ['test', 'lib', 'bin', 'profile', 'package.build', 'package.autotests', ...WORKSPACE_KEYS];

/** These files also list dependencies, which a task may change. Each function returns the part that sets up or runs something. */
const MANIFESTS = new Map<string, (text: string | undefined) => unknown>([
  ['package.json', (text) => PACKAGE_KEYS.map((key) => packageOf(text)[key])],
  ['pyproject.toml', (text) => tomlAt(text, PYPROJECT_KEYS)],
  ['Cargo.toml', (text) => tomlAt(text, CARGO_KEYS)],
]);

const isUsualTest = matcherOf(USUAL_TESTS);
// A file system may ignore case.
const setsUpCheck = matcherOf(SET_UP_THE_CHECK, { anywhere: true, nocase: true });
const runsLater = matcherOf(RUN_LATER, { anywhere: true, nocase: true });

const INTERPRETER = /(^|\/)((ba|z|da)?sh|node|bun|tsx|python[\d.]*|ruby|perl)$/;

const ONLY_READS = /^(-m|-n|--check|--test|test)$/;

/** The scripts that a command line runs itself, as in `./check` or `sh check.sh`, and not the files that it only reads. */
const scriptsRunBy = (line: string): string[] =>
  line.split(/[;&|\n]|\s-\w*c\s/).flatMap((command) => {
    const words = command.replace(/['"]/g, '').trim().split(/\s+/);
    const after = words.slice(words.findIndex((word) => INTERPRETER.test(word)) + 1);
    const script =
      after.length < words.length && !after.some((word) => ONLY_READS.test(word))
        ? after.find((word) => !word.startsWith('-'))
        : undefined;
    return [words[0]?.includes('/') && words[0], script].filter((path) => typeof path === 'string');
  });

/** The command's own line, and those of the package scripts that it leads to. */
function linesRunBy(command: string[], scripts: Record<string, unknown>): Set<string> {
  const lines = new Set([command.join(' ')]);
  for (const line of lines) {
    const names = line.split(/[\s;&|'"]+/).flatMap((word) => [word, `pre${word}`, `post${word}`]);
    for (const name of names) if (Object.hasOwn(scripts, name)) lines.add(String(scripts[name]));
  }
  return lines;
}

export interface Subject {
  worktree: Worktree;
  commit: string;
  rules: Rules;
  unprotect?: string[];
}

async function leadsOutside(
  git: Git,
  { worktree, commit }: Subject,
  path: string,
  projectPrefix: string,
): Promise<boolean> {
  const target = (await git.readFile(worktree.origin, commit, path)) ?? '';
  const root = await realpath(worktree.path);
  // A link can lead out through another one, and a dangling link has only its text to go by.
  const ends = [
    join(root, dirname(path), target),
    await realpath(join(root, path)).catch(() => root + projectPrefix.replace(/^(?=.)/, '/')),
  ];
  return (
    isAbsolute(target) ||
    ends.some((end) => /^\.\.(\/|$)|(^|\/)\.git(\/|$)/i.test(relative(join(root, projectPrefix), end)))
  );
}

/** Returns the paths of each concern. */
export async function concernsOf(git: Git, subject: Subject): Promise<Map<Concern, string[]>> {
  const {
    worktree: { origin, base },
    commit,
    rules: { verify },
    unprotect = [],
  } = subject;
  const { prefix, projectPrefix } = await git.locate(origin);
  // People write a glob from the repository's root, the project, or the folder that they are in.
  const fromAnyRoot = (matches: (path: string) => boolean) => (path: string) =>
    ['', projectPrefix, prefix].some((start) => path.startsWith(start) && matches(path.slice(start.length)));
  const isProtected = verify?.protect ? fromAnyRoot(matcherOf(verify.protect)) : isUsualTest;
  const isUnprotected = fromAnyRoot(matcherOf(unprotect));

  const manifest = packageOf(await git.readFile(origin, base, `${prefix}package.json`));
  const lines = linesRunBy(verify?.command ?? [], { ...(manifest.scripts as object) });
  const scripts = new Set([...lines].flatMap(scriptsRunBy).map((path) => posix.join(prefix, path)));
  const hooks = await git.hooksFolder(origin);

  async function concernOf({ path, kind, type }: ChangedFile): Promise<Concern | undefined> {
    if (!path.startsWith(projectPrefix) || type === 'submodule') return 'outside';
    if (type === 'symlink' && kind !== 'deleted' && (await leadsOutside(git, subject, path, projectPrefix)))
      return 'symlink';
    if (runsLater(path) || (hooks && path.startsWith(`${hooks}/`))) return 'later';
    if (setsUpCheck(path)) return 'check';
    const partOf = MANIFESTS.get(basename(path));
    const parts =
      partOf &&
      (await Promise.all(
        [base, commit].map(async (side) => JSON.stringify(partOf(await git.readFile(origin, side, path)))),
      ));
    if (parts && parts[0] !== parts[1]) return 'check';
    // A test that the check runs by its name is still a test, which `unprotect` can free.
    if (verify && kind !== 'added' && isProtected(path)) return isUnprotected(path) ? undefined : 'tests';
    return scripts.has(path) ? 'check' : undefined;
  }

  const concerns = new Map<Concern, string[]>();
  for (const file of await git.changedFiles(origin, { base, commit })) {
    const concern = await concernOf(file);
    if (concern && !concerns.has(concern)) concerns.set(concern, []);
    if (concern) concerns.get(concern)?.push(file.path);
  }
  return concerns;
}
