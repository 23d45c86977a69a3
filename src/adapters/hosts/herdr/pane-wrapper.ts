import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ProcessId } from '../../../core/model/records/worker.ts';
import type { Launch } from '../../../core/ports/run.ts';
import { BridgeError } from '../../../core/util/errors.ts';
import { identify, markedScript, RUN_VARIABLE } from '../../processes.ts';
import { launcherPath } from '../launcher.ts';

/** Polls are counted, and no clock is read, so time asleep uses up none of the wait. */
const POLLS = 1000;
const POLL_MS = 5;

/**
 * herdr removes a pane as its process ends, and with it the reason why a program failed to start. So the pane runs this
 * wrapper, which runs the program, notes its pid, and afterwards throws away whatever is typed. With no launcher to
 * run, the start was abandoned and herdr opened the pane late, so the wrapper exits at once.
 */
const WRAPPER = `[ -e "$1" ] || exit; shift; trap : INT QUIT; /bin/sh -c 'echo $$ >"$0" && exec "$@"' "$0" "$@"; while read -r _; do :; done`;

/** The wrapper is no part of the run's process tree, so it has a mark of its own. */
export const wrapperMark = (runId: string): string => `keeper-${runId}`;

const pidFile = ({ dir, run }: Launch): string => join(dir, `pid-${run.id}`);

export const wrappedCommand = (launch: Launch, argv: string[]): string[] => [
  ...['/usr/bin/env', '-i', `${RUN_VARIABLE}=${wrapperMark(launch.run.id)}`],
  ...['/bin/sh', '-c', markedScript(wrapperMark(launch.run.id), WRAPPER)],
  ...[pidFile(launch), launcherPath(launch), ...argv],
];

export async function wrappedProcess(launch: Launch): Promise<ProcessId> {
  for (let polls = 0; polls < POLLS; polls++, await sleep(POLL_MS)) {
    const noted = await readFile(pidFile(launch), 'utf8').catch(() => '');
    if (!noted.endsWith('\n')) continue;
    await rm(pidFile(launch));
    return identify(Number(noted));
  }
  throw new BridgeError('start_failed', 'herdr opened a pane, but nothing ran in it. Is herdr on this machine?');
}
