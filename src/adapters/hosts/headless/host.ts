import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Agent } from '../../../core/ports/agent.ts';
import type { Handle, Host } from '../../../core/ports/host.ts';
import type { Launch } from '../../../core/ports/run.ts';
import { messageOf } from '../../../core/util/errors.ts';
import { endTree, identify } from '../../processes.ts';
import { environmentOf } from '../launcher.ts';
import { connectAcp } from './acp.ts';

const STDERR_KEPT = 600;
/** How long a dying program's last output, or its exit status, are waited for. */
const EXIT_GRACE_MS = 200;

export const headlessHost: Host = {
  launcher: { mode: 'acp', start },
  probe: async () => ({ available: true }),
  // A headless worker's pipes closed when the previous daemon exited.
  adopt: async () => undefined,
  release: (run) => endTree(run.id, run.place?.process),
};

async function start(launch: Launch, agent: Agent): Promise<Handle> {
  const program = await agent.prepare(launch, 'acp');
  const [file = '', ...args] = program.argv;
  const child = spawn(file, args, {
    cwd: program.cwd ?? launch.worker.cwd,
    env: environmentOf(launch, program),
    detached: true,
  });
  await once(child, 'spawn');
  const process = identify(child.pid as number);
  const watchdog = killGroupWithDaemon(process.pid);

  let stderr = '';
  let prompted = false;
  let failure: string | undefined;
  let pending: ReturnType<typeof setTimeout> | undefined;
  child.stdin.on('error', () => {});
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-4 * STDERR_KEPT);
  });
  const reportEnd = (): void => {
    clearTimeout(pending);
    const status = child.signalCode ?? child.exitCode;
    const exitMessage =
      status === null ? 'The worker stopped speaking ACP.' : `The worker's process ended (${status}).`;
    // Output can hold task text, so it is quoted only if the program was never prompted.
    const output = prompted ? '' : launch.redact(stderr).trim().slice(-STDERR_KEPT);
    launch.report({ kind: 'exited', reason: (failure ?? exitMessage) + (output && ` It said: ${output}`) });
  };
  const reportEndSoon = (): void => {
    pending ??= setTimeout(reportEnd, EXIT_GRACE_MS);
  };
  child.on('close', reportEnd).on('exit', () => {
    watchdog.stdin?.end();
    reportEndSoon();
  });

  const input = connectAcp(child, launch, agent, (error) => {
    if (error) failure = `The worker could not open an ACP session: ${messageOf(error)}.`;
    reportEndSoon();
  });
  return {
    place: { process },
    endsOnDetach: true,
    input: {
      ...input,
      prompt(prompt) {
        prompted = true;
        return input.prompt(prompt);
      },
    },
    async detach() {
      await endTree(launch.run.id, process);
      for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
    },
  };
}

/** Starts a shell that kills the group when its input closes. That happens on any exit of the daemon, even `kill -9`. */
function killGroupWithDaemon(group: number): ChildProcess {
  const script = 'read -r _; kill -s KILL -- "-$1"';
  const watchdog = spawn('/bin/sh', ['-c', script, 'bridged-watchdog', String(group)], {
    env: {},
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watchdog.stdin?.on('error', () => {});
  return watchdog.on('error', () => {});
}
