import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Command, Commands } from '../core/ports/commands.ts';
import { afterAwake, settlesWithin } from './awake-timer.ts';
import { outputCollector } from './command-output.ts';
import { endChild, endTree, RUN_VARIABLE } from './processes.ts';

/** A process that escaped may hold the pipes open for good. */
const DRAIN_MS = 200;

async function run({
  argv: [file = '', ...args],
  cwd,
  env,
  ms,
  mark,
  signal,
  redact = (text) => text,
}: Command): ReturnType<Commands['run']> {
  // A chain of marks, since a command that a worker runs must still be found as that worker's.
  const marks = env[RUN_VARIABLE] ? { [`CHILD_${RUN_VARIABLE}`]: mark } : { [RUN_VARIABLE]: mark };
  const child = spawn(file, args, {
    cwd,
    env: { ...env, ...marks },
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const failure = await once(child, 'spawn').then(
    () => undefined,
    (error: Error) => error,
  );
  if (failure) return { passed: false, ended: `could not be run: ${failure.message}`, output: '' };

  const output = outputCollector(redact);
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', output.stream());
  const closed = new Promise((resolve) => child.on('close', resolve));
  let disarm = (): void => {};
  const ended = await new Promise<string>((resolve) => {
    child.on('exit', (code, killer) => resolve(code === null ? `was ended by ${killer}` : `exited with ${code}`));
    const stop = (): void => resolve('was stopped');
    const cancel = afterAwake(ms, () => resolve(`timed out after ${ms / 1000} s`));
    signal?.addEventListener('abort', stop);
    if (signal?.aborted) stop();
    disarm = () => {
      cancel();
      signal?.removeEventListener('abort', stop);
    };
  });
  disarm();
  const code = child.exitCode ?? undefined;
  await endChild(mark, child);
  await settlesWithin(DRAIN_MS, closed);
  for (const stream of [child.stdout, child.stderr]) stream.destroy();
  return { passed: code === 0, ended, exit_code: code, output: output.text(code === 0) };
}

export const childCommands: Commands = { run, endAll: (mark) => endTree(mark, undefined) };
