import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { findConfig, type Project } from '../adapters/config/directories.ts';
import { isBeingRestarted } from '../adapters/config/running.ts';
import type { Client } from '../client.ts';
import { messageOf, RUNNING_ALREADY } from '../core/util/errors.ts';
import { connect, findTarget, NoDaemon, type Target } from './connection.ts';
import { configNotice, noticeText } from './notices.ts';
import { remark } from './output.ts';
import { findProject } from './project.ts';

/** Two leads may start a daemon at the same moment, and the one that loses waits for the other's. */
const RIVAL_MS = 10_000;

const RESTART_MS = 60_000;

const SILENT =
  'The daemon ended as it started, and gave no reason. Run `bridged serve` in the foreground to see how it ends.';

/** The argv that runs this program again. */
export const ownCommand = (): string[] => [process.execPath, ...process.execArgv, process.argv[1] as string];

/** Starts `serve` as a process that outlives this one. Returns its output, once it is ready. */
export function serveDetached({ folder, env }: Project, flags: string[]): Promise<string> {
  // OpenCode kills every descendant of an MCP server, so the shell leaves the daemon with no parent.
  const child = spawn('/bin/sh', ['-c', '"$@" &', 'sh', ...ownCommand(), 'serve', ...flags], {
    cwd: folder,
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let [stdout, stderr] = ['', ''];
  return new Promise((resolve, reject) => {
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      stderr += text;
    });
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      stdout += text;
      if (!/listening on/.test(stdout) || !stdout.endsWith('\n')) return;
      for (const stream of [child.stdout, child.stderr]) stream.destroy();
      child.unref();
      resolve(stdout.trimEnd());
    });
    child
      .on('error', reject)
      .on('close', () => reject(new Error(stderr.replace(/^(.*\n)?bridged: /s, '').trim() || SILENT)));
  });
}

export async function spawnDaemon(flags: string[] = [], project = findProject()): Promise<Target> {
  for (const deadline = Date.now() + RESTART_MS; isBeingRestarted(project) && Date.now() < deadline; await sleep(50)) {
    const target = findTarget();
    if (target) return target;
  }
  const failure = await serveDetached(project, ['--only-if-trusted', ...flags]).then(
    () => new Error('The daemon started, and could not be found.'),
    (error: Error) => error,
  );
  for (const deadline = Date.now() + (failure.message.includes(RUNNING_ALREADY) ? RIVAL_MS : 0); ; await sleep(50)) {
    const target = findTarget();
    if (target) return target;
    if (Date.now() >= deadline) throw failure;
  }
}

/** For the commands that begin work, which start the daemon as a lead would. */
export async function connectOrStart(): Promise<Client> {
  const project = findProject();
  const found = findTarget();
  const notice = found?.running && configNotice(project, found.running);
  if (notice) remark(noticeText(notice), 'yellow');
  if (!found) {
    if (!findConfig(project))
      throw new NoDaemon(
        `No daemon is running for ${project.folder}, and it has no config. Run \`bridged init\` there.`,
      );
    const { url } = await spawnDaemon().catch((error) => Promise.reject(new NoDaemon(messageOf(error))));
    remark(`Started the daemon at ${url}. \`bridged down\` stops it.`);
  }
  return connect().client;
}
