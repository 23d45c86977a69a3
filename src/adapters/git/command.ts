import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { isAbsolute } from 'node:path';
import which from 'which';
import { type Environment, inheritedEnv } from '../../core/policy/guard.ts';
import { afterAwake } from '../awake-timer.ts';
import { homeOf } from '../config/directories.ts';
import { isWithin } from '../paths.ts';
import { endChild, RUN_VARIABLE } from '../processes.ts';

/** Checking out a large repository, with its filters, can take minutes. */
const DEADLINE_MINUTES = 30;

/** What bridged sees and commits must not depend on the user's settings, and must run none of their hooks. */
const SETTINGS = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.untrackedCache=false',
  'core.ignoreStat=false',
  'core.trustCtime=true',
  'core.checkStat=default',
  'core.splitIndex=false',
  'core.safecrlf=false',
  'core.quotePath=false',
  'index.sparse=false',
  'submodule.recurse=false',
  'diff.suppressBlankEmpty=false',
  'merge.conflictStyle=merge',
  'merge.directoryRenames=false',
  'merge.renormalize=false',
  'i18n.commitEncoding=UTF-8',
  'gc.auto=0',
  'maintenance.auto=false',
  // A worker could give its folder the files of a bare repository, with a config of its own.
  'safe.bareRepository=explicit',
];

/** How the user's own git is set up, and reaches a remote for LFS or a partial clone. These may hold credentials. */
const OUTSIDE_A_SANDBOX =
  /^(GIT_(CONFIG_(COUNT|KEY_\d+|VALUE_\d+)|EXEC_PATH|LFS_SKIP_\w+|SSH\w*|SSL_\w+)|SSH_AUTH_SOCK|(HTTPS?|ALL|NO)_PROXY)$/i;

export interface GitOptions {
  /** The index file to use in place of the checkout's own. */
  index?: string;
  input?: string;
  /** Input and output are latin1, one character to a byte, and the output is not trimmed. File names need not be UTF-8. */
  bytes?: true;
  settings?: string[];
  /** An exit code that is an answer, and not a failure. */
  alsoExits?: number;
  /** With more output than this, it throws `TooMuchOutput`. */
  mostBytes?: number;
  minutes?: number;
  env?: Record<string, string>;
  /** Open files to use in place of `input`, and of the returned output. */
  stdin?: number;
  stdout?: number;
  /** Returns the argv that runs git in a sandbox. */
  wrap?(argv: string[], env: Record<string, string | undefined>): Promise<string[]>;
}

/** Returns what git printed, less the last newline. */
export type RunGit = (folder: string, args: string[], options?: GitOptions) => Promise<string>;

export class TooMuchOutput extends Error {}

/** Of the commits that bridged makes. */
export const EMAIL = 'bridged@localhost';

export const NO_GIT = 'git is not on PATH';

/** A worker may write in the project, so a `git` there is never run. */
function findGit(env: Environment, project: string | undefined): string {
  const isInProject = (path: string): boolean =>
    project !== undefined && isWithin(project, path) && !isWithin(project, homeOf(env));
  const path = (env.PATH ?? '/usr/bin:/bin')
    .split(':')
    .filter((entry) => isAbsolute(entry) && !isInProject(entry))
    .join(':');
  const found = path && which.sync('git', { path, nothrow: true });
  if (!found) throw new Error(NO_GIT);
  return found;
}

/** Every process gets a mark that begins with `mark`, and is killed with its children on an abort or at the deadline. */
export function gitRunner(daemonEnv: Environment, mark: string, signal?: AbortSignal, project?: string): RunGit {
  const { XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_SYSTEM, GIT_CONFIG_NOSYSTEM } = daemonEnv;
  const env = {
    ...inheritedEnv(daemonEnv),
    ...{ XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_SYSTEM, GIT_CONFIG_NOSYSTEM },
    ...{ GIT_AUTHOR_NAME: 'bridged', GIT_AUTHOR_EMAIL: EMAIL },
    ...{ GIT_COMMITTER_NAME: 'bridged', GIT_COMMITTER_EMAIL: EMAIL },
    GIT_TERMINAL_PROMPT: '0',
    LC_ALL: 'C',
  };
  const usersOwn = Object.fromEntries(Object.entries(daemonEnv).filter(([name]) => OUTSIDE_A_SANDBOX.test(name)));

  return async (folder, args, options = {}) => {
    const { index, input = '', bytes, settings = [], alsoExits = 0, mostBytes = 1 << 28 } = options;
    const { minutes = DEADLINE_MINUTES, stdin = 'pipe', stdout = 'pipe', wrap } = options;
    signal?.throwIfAborted();
    const encoding = bytes ? 'latin1' : 'utf8';
    const ownMark = `${mark}-${crypto.randomUUID()}`;
    // With no optional locks, a read never rewrites the user's index.
    const flags = [
      '--no-optional-locks',
      '--literal-pathspecs',
      ...[...SETTINGS, ...settings].flatMap((one) => ['-c', one]),
    ];
    const argv = [findGit(daemonEnv, project), ...flags, '-C', folder, ...args];
    const ownEnv = { ...env, ...(!wrap && usersOwn), ...options.env, GIT_INDEX_FILE: index, [RUN_VARIABLE]: ownMark };
    const [file = '', ...rest] = wrap ? await wrap(argv, ownEnv) : argv;
    const child = spawn(file, rest, { env: ownEnv, stdio: [stdin, stdout, 'pipe'], detached: true });
    await once(child, 'spawn');
    child.stdin?.on('error', () => {}).end(input, encoding);

    const givenUp = new AbortController();
    const abort = (): void => givenUp.abort(signal?.reason);
    const late = new Error(`git ${args[0]} did not finish within ${minutes} minutes`);
    const cancelDeadline = afterAwake(minutes * 60_000, () => givenUp.abort(late));
    signal?.addEventListener('abort', abort);
    if (signal?.aborted) abort();

    const chunks: Buffer[] = [];
    let [size, stderr] = [0, ''];
    child.stdout?.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size > mostBytes) givenUp.abort(new TooMuchOutput(`git ${args[0]} printed more than ${mostBytes} bytes`));
      else chunks.push(chunk);
    });
    child.stderr?.setEncoding('utf8').on('data', (text: string) => {
      stderr = (stderr + text).slice(-2000);
    });
    const [code] = await once(child, 'close', { signal: givenUp.signal })
      .catch(() => endChild(ownMark, child).then(() => Promise.reject(givenUp.signal.reason)))
      .finally(() => {
        cancelDeadline();
        signal?.removeEventListener('abort', abort);
      });
    if (code !== 0 && code !== alsoExits) throw new Error(`git ${args[0]}: ${stderr.trim() || `exit code ${code}`}`);
    const output = Buffer.concat(chunks).toString(encoding);
    return bytes ? output : output.replace(/\n$/, '');
  };
}
