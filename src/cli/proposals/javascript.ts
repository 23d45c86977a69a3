import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import picomatch from 'picomatch';
import type { ProjectFiles, Proposer } from './proposal.ts';

type Manifest = Record<string, unknown> & { scripts?: Record<string, unknown> };

const MANAGERS = {
  pnpm: { lockfiles: ['pnpm-lock.yaml'], locked: ['install', '--frozen-lockfile'], unlocked: ['install'] },
  yarn: { lockfiles: ['yarn.lock'], locked: ['install', '--frozen-lockfile'], unlocked: ['install', '--no-lockfile'] },
  bun: {
    lockfiles: ['bun.lock', 'bun.lockb'],
    locked: ['install', '--frozen-lockfile'],
    unlocked: ['install', '--no-save'],
  },
  npm: {
    lockfiles: ['npm-shrinkwrap.json', 'package-lock.json'],
    locked: ['ci'],
    unlocked: ['install', '--no-package-lock'],
  },
};
const YARN_BERRY = { locked: ['install', '--immutable'], unlocked: ['install'] };
/** bun can write a yarn.lock beside its own, and a stray package-lock.json is common. */
const BY_LOCKFILE = ['pnpm', 'bun', 'yarn', 'npm'] as const;

const SCRIPTS = ['test', 'test:ci', 'test:run', 'test:once', 'test:unit'];
const OTHER_SCRIPTS = ['lint', 'typecheck', 'build'];
const PLACEHOLDER = /^\s*(?:echo [^&;|]*(?:(?:&&|;)\s*exit \d)?|exit \d|true)?\s*$/;
const WATCHES =
  /--watch(?:All)?(?![\w-]|[= ]false)|\b(?:vitest|jest|mocha|ava|tap|tsc)\b[^&;|]* -w\b|\bvitest (?:watch|dev)\b|\bnodemon\b/;
/** These watch by default. The flag reaches only the last command of a script. */
const RUN_ONCE: [RegExp, string][] = [
  [/\bvitest(?![^&;|]*\brun\b)(?: [^&;|]*)?$/, '--run'],
  [/\b(?:react-scripts|craco|react-app-rewired) test(?![^&;|]*--watchAll)[^&;|]*$/, '--watchAll=false'],
  [/\bng test(?![^&;|]*watch)[^&;|]*$/, '--watch=false'],
];

const INSTALL_SCRIPT = /^((pre|post)?(install|prepare)|prepublish)$/;
/** These read the project's own files as they are installed. */
const LOCAL_PACKAGE = /"link": true|"file:|@(file|link|workspace):|prisma/;
const INSTALL_SETTINGS = ['.npmrc', '.yarnrc', 'bunfig.toml', '.nvmrc', '.node-version', '.tool-versions', 'patches'];

function manifestIn({ read, note }: ProjectFiles, folder: string): Manifest {
  const name = join(folder, 'package.json');
  try {
    return { ...JSON.parse(read(name) ?? '{}') };
  } catch {
    note(`${name} is not valid JSON, and was passed over.`);
    return {};
  }
}

/** The folder whose install covers the project: a workspace that lists it, or else its own. */
function installFolder(files: ProjectFiles): string {
  const listsProject = (folder: string): boolean => {
    if (files.read(join(folder, 'pnpm-workspace.yaml')) !== undefined) return true;
    const { workspaces = [] } = manifestIn(files, folder) as { workspaces?: string[] | { packages?: string[] } };
    const globs = [Array.isArray(workspaces) ? workspaces : workspaces?.packages].flat();
    const member = relative(files.path(folder), files.path('.'));
    return globs.some((glob) => typeof glob === 'string' && /^[^!]/.test(glob) && picomatch(join(glob, '.'))(member));
  };
  return files.folders.slice(1).find(listsProject) ?? '.';
}

function chooseScript({ note }: ProjectFiles, scripts: Manifest['scripts']): string | undefined {
  const lineOf = (name: string): string => String(scripts?.[name] ?? '');
  return SCRIPTS.find((name) => {
    const line = lineOf(name);
    if (PLACEHOLDER.test(line)) return false;
    const called = [...line.matchAll(/\b(?:npm|pnpm|yarn|bun) (?:run )?(\S+)/g)].map(([, other = '']) => lineOf(other));
    const watches = [line, ...called].some((one) => WATCHES.test(one));
    if (watches) note(`The script "${name}" of package.json watches for changes, so it cannot be the check.`);
    return !watches;
  });
}

/** Whether nothing but the manifest and the lockfile decides what is installed. */
function installsOnlyPackages({ read }: ProjectFiles, manifest: Manifest, lockfile: string): boolean {
  const runsOwnCode = Object.entries(manifest.scripts ?? {}).some(
    ([name, line]) => INSTALL_SCRIPT.test(name) && !/^husky( install)?$/.test(String(line)),
  );
  const texts = `${JSON.stringify(manifest)} ${read(lockfile)}`;
  return !runsOwnCode && !manifest.workspaces && read('binding.gyp') === undefined && !LOCAL_PACKAGE.test(texts);
}

export const javascript: Proposer = async (files) => {
  const manifest = manifestIn(files, '.');
  const script = chooseScript(files, manifest.scripts);
  if (!script) return undefined;

  const top = installFolder(files);
  const declared = (top === '.' ? manifest : manifestIn(files, top)).packageManager;
  const [, named, major] = /^(npm|pnpm|yarn|bun)@(\d+)/.exec(String(declared)) ?? [];
  const lockfileOf = (name: keyof typeof MANAGERS): string | undefined =>
    MANAGERS[name].lockfiles.map((file) => join(top, file)).find((file) => existsSync(files.path(file)));
  const isPnpmWorkspace = files.read(join(top, 'pnpm-workspace.yaml')) !== undefined;
  const manager =
    BY_LOCKFILE.find((name) => (named ? name === named : lockfileOf(name))) ?? (isPnpmWorkspace ? 'pnpm' : 'npm');
  const lockfile = lockfileOf(manager);
  const isBerry = manager === 'yarn' && (Number(major) > 1 || /^__metadata:/m.test(files.read(lockfile ?? '') ?? ''));
  const { locked, unlocked } = isBerry ? YARN_BERRY : MANAGERS[manager];
  const install = lockfile && (await files.isInWorktree(lockfile)) ? locked : unlocked;
  const needsInstall =
    isBerry ||
    top !== '.' ||
    isPnpmWorkspace ||
    Object.entries(manifest).some(
      ([key, value]) => /ependencies$|^workspaces$/.test(key) && Object.keys(value ?? {}).length > 0,
    );

  // `bun test` is bun's own runner, and not the script.
  const allow = script === 'test' && manager !== 'bun' ? [manager, 'test'] : [manager, 'run', script];
  const [, flag] = RUN_ONCE.find(([runner]) => runner.test(String(manifest.scripts?.[script]))) ?? [];
  // In a workspace's member, npm would leave out the root's tools.
  const prefix = manager === 'npm' && top !== '.' ? ['--prefix', top] : [];
  // pnpm writes the folder's path into what it installs, and Yarn 2 keeps its downloads in HOME.
  const mayBeCopied = install === locked && manager !== 'pnpm' && !isBerry && top === '.';
  const isReusable = lockfile && mayBeCopied && installsOnlyPackages(files, manifest, lockfile);
  const settings = INSTALL_SETTINGS.filter((name) => name === '.npmrc' || existsSync(files.path(name)));
  return {
    from: ['package.json', ...(lockfile ? [lockfile] : [])],
    setup: needsInstall ? [manager, ...install, ...prefix] : undefined,
    setupInputs: isReusable ? ['package.json', lockfile, ...settings] : undefined,
    check: flag ? [...allow, ...(manager === 'npm' ? ['--'] : []), flag] : allow,
    allow,
    alsoAllow: OTHER_SCRIPTS.filter((name) => manifest.scripts?.[name]).map((name) => [manager, 'run', name]),
    byProduct: needsInstall && !isBerry ? 'node_modules' : undefined,
  };
};
