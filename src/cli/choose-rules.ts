// The lines of a first config that say where its workers work, what they may do, and what checks them.
import which from 'which';
import type { Project } from '../adapters/config/directories.ts';
import type { Git } from '../core/ports/git.ts';
import { problemOf } from '../core/util/errors.ts';
import { remark } from './output.ts';
import { proposeCommands } from './proposals/index.ts';
import type { Proposal } from './proposals/proposal.ts';
import type { Machine } from './wiring.ts';
import { list, scalar } from './yaml-text.ts';

/** Each glob, and narrower ones for a project that has committed a file that it matches, such as `.env.example`. */
const SECRET_FILES: [glob: string, ...narrower: string[]][] = [
  ['.env*', '.env', '.env.local', '.env.*.local', '.env.production'],
  ['*.pem'],
  ['*.p12'],
  ['.netrc'],
  ['.pypirc'],
];

/** Returns the tier's lines on where its workers edit, and the repository's root if they get a worktree. */
async function chooseIsolation(git: Git, project: Project): Promise<{ lines: string[]; root?: string }> {
  const inPlace = (why: string): { lines: string[] } => {
    remark(`The worker edits your files directly: ${why}`, 'yellow');
    return { lines: ['# isolation: worktree # in a git repository, it works in a copy'] };
  };
  let root: string;
  try {
    ({ root } = await git.locate(project.folder));
  } catch (error) {
    return inPlace(problemOf(error).message);
  }
  if (root !== project.folder && (await git.isIgnored(project.folder)))
    return inPlace('git ignores this folder, so a worktree would lack it.');
  const lines = ['isolation: worktree # it works in a copy', 'base: working # which has your uncommitted work'];
  try {
    await git.requireMerging(project.folder);
  } catch (error) {
    const { message, hint } = problemOf(error);
    remark(`The worker starts from your files in a worktree, but \`apply\` is left out. ${message} ${hint}`, 'yellow');
    return { lines, root };
  }
  remark('The worker starts from your files in a worktree, and its change is applied to them.', 'reset');
  return { lines: [...lines, 'apply: true # its change is put in your folder once it has passed'], root };
}

function commandLines(proposal: Omit<Proposal, 'from'>, isSandboxed: boolean): string[] {
  const { setup, setupInputs, check, allow, alsoAllow = [], borrows, env = {} } = proposal;
  const variables = Object.entries(env).map(([name, value]) => `${name}: ${scalar(value)}`);
  return [
    setup && `setup: ${list(setup)} # prepares each worktree`,
    setup && setupInputs && `setup_inputs: ${list(setupInputs)} # what it made is reused until one of these changes`,
    `verify: {command: ${list(check)}} # must pass before a reply counts`,
    isSandboxed
      ? borrows && `sandbox: {read: ${list([borrows])}} # the check runs from there`
      : `allow_commands: [${[allow, ...alsoAllow].map(list).join(', ')}] # these run without asking you`,
    variables.length > 0 && `env: {${variables.join(', ')}}`,
  ].flatMap((line) => line || []);
}

/** Returns the tier's lines for its set-up and its check, as comments if they could not run. */
async function chooseCommands(
  git: Git,
  project: Project,
  root: string | undefined,
  isSandboxed: boolean,
): Promise<string[]> {
  const asComments = (lines: string[]): string[] => lines.map((line) => `# ${line}`);
  const { proposal: found, notes } = await proposeCommands(git, project, root);
  for (const note of notes) remark(note, 'yellow');
  if (!found) {
    remark("Found no test command in this folder's files, so no change is checked until you set `verify`.", 'yellow');
    return asComments(commandLines({ check: ['make', 'test'], allow: ['make', 'test'] }, isSandboxed));
  }
  const proposal = { ...found, ...(isSandboxed && found.offline) };
  const { setup, check, from } = proposal;
  remark(
    `From ${from.join(' and ')}: ${setup ? `the set-up is \`${setup.join(' ')}\`, and ` : ''}the check is \`${check.join(' ')}\`, which the worker may run unasked.`,
    'reset',
  );
  const lines = commandLines(proposal, isSandboxed);
  if (which.sync(check[0] as string, { path: project.env.PATH ?? '', nothrow: true })) return lines;
  remark(`${check[0]} is not on PATH, so those lines are comments, and no change is checked yet.`, 'yellow');
  return asComments(lines);
}

/** What is committed cannot be hidden, and is not likely to be a secret. */
async function secretGlobs(git: Git, { folder }: Project): Promise<string[]> {
  // Outside a repository, nothing is committed.
  const isFree = async (glob: string): Promise<boolean> =>
    (await git.filesMatching(folder, 'HEAD', [glob]).catch(() => [])).length === 0;
  const globs: string[] = [];
  for (const [glob, ...narrower] of SECRET_FILES)
    if (await isFree(glob)) globs.push(glob);
    else for (const other of narrower) if (await isFree(other)) globs.push(other);
  return globs;
}

/** Returns no lines where no sandbox can be made. */
async function chooseSandbox({ requireSandbox }: Machine, denyRead: string): Promise<string[]> {
  try {
    await requireSandbox();
  } catch (error) {
    const { message, hint } = problemOf(error);
    remark(`The worker asks before most commands. ${message} ${hint}`, 'yellow');
    return [];
  }
  remark('The worker runs in a sandbox, with no network, and asks nothing.', 'reset');
  return [
    'permissions: auto # it asks nothing, in a sandbox; `sandbox: {hosts: [...]}` lets it reach the network',
    denyRead,
  ];
}

export async function chooseRules(machine: Machine, project: Project): Promise<{ coder: string[]; reader: string[] }> {
  const { lines, root } = await chooseIsolation(machine.git, project);
  const denyRead = `deny_read: ${list(await secretGlobs(machine.git, project))} # files that it may not read`;
  const sandbox = await chooseSandbox(machine, denyRead);
  const isSandboxed = sandbox.length > 0;
  return {
    coder: [...lines, ...sandbox, ...(await chooseCommands(machine.git, project, root, isSandboxed))],
    // It reads the user's own folder, with the ignored files that a worktree lacks, so it always gets `deny_read`.
    reader: [
      'permissions: read_only',
      'requires_citations: true # its answer comes with the lines that back it, read by bridged',
      ...(isSandboxed ? ['sandbox: true'] : []),
      denyRead,
    ],
  };
}
