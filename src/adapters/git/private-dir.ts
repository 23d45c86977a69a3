// A git dir for use in a sandbox. It borrows the project's objects, and has none of its refs, hooks or credentials.

import { copyFile, mkdir, readdir, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import type { Worktree } from '../../core/model/records/worker.ts';
import type { Mount } from '../../core/ports/sandbox.ts';
import { createLocks } from '../../core/util/locks.ts';
import { homeOf } from '../config/directories.ts';
import type { RunGit } from './command.ts';
import { EMAIL } from './command.ts';
import { deniedBy, fromRoot, ignoreLinesOf } from './denied.ts';
import { objectFoldersOf } from './objects.ts';
import type { IsDenied } from './staging.ts';
import { copyIndex, fields, type GitContext, keepingTime, NOT_SPARSE } from './trees.ts';

/** The settings that decide what a file's content is to git. */
const CONVERSION = /^(core\.(autocrlf|eol|symlinks|checkroundtripencoding)|filter\..+|lfs\.extension\..+)$/;
const CHECKOUT = /^core\.(filemode|ignorecase|sparsecheckout|sparsecheckoutcone)$/;

const locks = createLocks();

/** What lies beside a sandboxed worktree. A box can write in `gitDir`, so outside one it is only ever deleted. */
export function besideOf({ path }: Worktree): Record<'folder' | 'gitDir' | 'gitFile' | 'empty', string> {
  const folder = `${path}.git`;
  return { folder, gitDir: join(folder, 'dir'), gitFile: join(folder, 'file'), empty: join(folder, 'empty') };
}

/** The project's side of a worktree, which no box can change. */
export interface Source {
  /** The linked worktree's own git dir, and the repository's. */
  own: string;
  common: string;
  config: Map<string, string>;
}

export async function sourceOf({ git }: GitContext, { path }: Worktree): Promise<Source> {
  // Every box has another file mounted over this one.
  const link = await readFile(join(path, '.git'), 'utf8').catch(() => {
    throw new Error('its .git file has gone');
  });
  const own = resolve(await realpath(path), link.replace(/^gitdir: |\n$/g, ''));
  const common = await realpath(resolve(own, (await readFile(join(own, 'commondir'), 'utf8')).trim()));
  const listed = fields(await git(own, ['config', '--list', '-z'], { env: { GIT_DIR: own } }));
  const pairs = listed.map((entry): [string, string] => {
    const [key = '', ...lines] = entry.split('\n');
    return [key, lines.length > 0 ? lines.join('\n') : 'true'];
  });
  return { own, common, config: new Map(pairs) };
}

export const conversionOf = ({ config }: Source): [string, string][] =>
  [...config].filter(([key]) => CONVERSION.test(key));

export const lfsObjectsOf = ({ common, config }: Source): string =>
  resolve(common, config.get('lfs.storage') || 'lfs', 'objects');

/** Runs git on that git dir with an empty folder for its files, whatever folder it is given. */
export const withoutFiles =
  (git: RunGit, gitDir: string, empty: string): RunGit =>
  (_, args, options) =>
    git(empty, args, { ...options, env: { GIT_DIR: gitDir, GIT_WORK_TREE: empty } });

const withHome = ({ env }: GitContext, path: string): string => path.replace(/^(~|\$HOME)(?=\/)/, () => homeOf(env));

function configText(settings: [string, string][]): string {
  const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
  const sections = settings.map(([key, value]) => {
    const [, section, subsection, name] = /^([^.]+)\.(?:(.*)\.)?([^.]+)$/.exec(key) ?? [];
    return `[${section}${subsection === undefined ? '' : ` ${quoted(subsection)}`}]\n\t${name} = ${quoted(value)}\n`;
  });
  return sections.join('');
}

/** Fills `folder`, which a box is to see at the worktree's `gitDir`. */
export async function writeGitDir(
  context: GitContext,
  worktree: Worktree,
  source: Source,
  folder: string,
  head: string,
): Promise<void> {
  const { own, common, config } = source;
  const read = (file: string): Promise<Buffer | undefined> => readFile(file).catch(() => undefined);
  const format = config.get('extensions.objectformat');
  const settings: [string, string][] = [
    ...Object.entries({
      'core.repositoryformatversion': format ? '1' : '0',
      ...(format && { 'extensions.objectformat': format }),
      'user.name': 'bridged',
      'user.email': EMAIL,
      'gc.auto': '0',
      // A sparse checkout would otherwise take the flag off the denied files.
      'sparse.expectFilesOutsideOfPatterns': String(Boolean(worktree.denyRead?.length)),
    }),
    ...conversionOf(source),
    ...[...config].filter(([key]) => CHECKOUT.test(key)),
  ];
  const denied = (await fromRoot(context, worktree.denyRead)).flatMap(ignoreLinesOf);
  const files: Record<string, string | Buffer | undefined> = {
    HEAD: 'ref: refs/heads/work\n',
    'refs/heads/work': `${head}\n`,
    'objects/info/alternates': `${join(common, 'objects')}\n`,
    shallow: await read(join(common, 'shallow')),
    'info/exclude': [(await read(join(common, 'info/exclude'))) ?? '', ...denied, ''].join('\n'),
    'info/attributes': await read(join(common, 'info/attributes')),
    'info/sparse-checkout': await read(join(own, 'info/sparse-checkout')),
  };
  const usersFolder = join(context.env.XDG_CONFIG_HOME || join(homeOf(context.env), '.config'), 'git');
  for (const [key, name] of Object.entries({ 'core.excludesfile': 'ignore', 'core.attributesfile': 'attributes' })) {
    const file = withHome(context, config.get(key) ?? join(usersFolder, name));
    // A relative path names a file of the worktree, which only a box may read.
    if (isAbsolute(file)) files[name] = await read(file);
    settings.push([key, isAbsolute(file) ? join(besideOf(worktree).gitDir, name) : file]);
  }
  for (const [name, content] of Object.entries({ ...files, config: configText(settings) })) {
    if (content === undefined) continue;
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), content);
  }
  await copyIndex(join(own, 'index'), join(folder, 'index'));
  for (const name of await readdir(own))
    if (name.startsWith('sharedindex.')) await copyFile(join(own, name), join(folder, name));
}

/** A denied file looks empty in a box, so git is told not to look at it. */
export async function overlookDenied(git: RunGit, root: string, isDenied: IsDenied): Promise<void> {
  const options = { bytes: true as const, settings: [NOT_SPARSE] };
  const paths = fields(await git(root, ['ls-files', '-t', '-z'], options))
    .flatMap((entry) => (entry.startsWith('H') ? entry.slice(2) : []))
    .filter(isDenied);
  if (paths.length > 0)
    await git(root, ['update-index', '--skip-worktree', '-z', '--stdin'], { ...options, input: paths.join('\0') });
}

/** Makes the worker's git dir, unless it is there. It reads none of the worktree's files. */
export function ensurePrivateDir(context: GitContext, worktree: Worktree, source: Source): Promise<void> {
  const { git } = context;
  const { folder, gitDir } = besideOf(worktree);
  return locks(folder, async () => {
    if (await stat(folder).catch(() => false)) return;
    const draft = besideOf({ ...worktree, path: join(folder, '..', `draft-${crypto.randomUUID()}`) });
    try {
      await mkdir(draft.empty, { recursive: true, mode: 0o700 });
      await writeFile(draft.gitFile, `gitdir: ${gitDir}\n`);
      const [head, isDenied] = await Promise.all([
        withoutFiles(git, source.own, draft.empty)('', ['rev-parse', '--revs-only', 'HEAD']),
        deniedBy(context, worktree.denyRead),
      ]);
      await writeGitDir(context, worktree, source, draft.gitDir, head || worktree.base);
      if (isDenied)
        await keepingTime(join(draft.gitDir, 'index'), () =>
          overlookDenied(withoutFiles(git, draft.gitDir, draft.empty), '', isDenied),
        );
      await rename(draft.folder, folder);
    } finally {
      await rm(draft.folder, { recursive: true, force: true });
    }
  });
}

/** The programs that the user's filters name by their whole path. */
async function filterProgramsOf(context: GitContext, source: Source): Promise<string[]> {
  const words = conversionOf(source).flatMap(([, command]) => command.split(/[\s'"]+/));
  const programs: string[] = [];
  for (const path of new Set(words.map((word) => withHome(context, word)).filter(isAbsolute))) {
    const found = await stat(path).catch(() => undefined);
    if (found?.isFile() && found.mode & 0o111) programs.push(path);
  }
  return programs;
}

export async function worktreeMounts(context: GitContext, worktree: Worktree, source: Source): Promise<Mount[]> {
  const { gitDir, gitFile } = besideOf(worktree);
  const readable = [...(await objectFoldersOf(source.common)), ...(await filterProgramsOf(context, source))];
  return [
    { path: worktree.path, access: 'write' },
    { path: join(worktree.path, '.git'), from: gitFile, access: 'read' },
    { path: gitDir, access: 'write' },
    ...readable.map((path): Mount => ({ path, access: 'read' })),
    // LFS looks for what it lacks beside the borrowed objects.
    { path: join(source.common, 'lfs/objects'), from: lfsObjectsOf(source), access: 'read' },
  ];
}
