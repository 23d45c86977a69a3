import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import type { Command, Commands } from '../core/ports/commands.ts';
import { systemClock } from './clock.ts';
import { endTree, identify, RUN_VARIABLE } from './processes.ts';

const HEAD_CHARS = 1500;
const TAIL_CHARS = 3500;
/** More is held than is shown, so that a secret at a cut is still whole when it is blanked. */
const HELD_CHARS = 64 * 1024;
/** A process that escaped may hold the pipes open for good. */
const DRAIN_MS = 200;

/** Keeps the start and the end of an output. */
function outputKeeper(): { add(text: string): void; text(redact: (text: string) => string): string } {
  let [head, tail] = ['', ''];
  return {
    add(text) {
      const room = Math.max(0, HELD_CHARS - head.length);
      head += text.slice(0, room);
      tail = (tail + text.slice(room)).slice(-HELD_CHARS);
    },
    text(redact) {
      const all = redact(stripVTControlCharacters(head + tail));
      if (all.length <= HEAD_CHARS + TAIL_CHARS) return all;
      return `${all.slice(0, HEAD_CHARS)}\n[… cut …]\n${all.slice(-TAIL_CHARS)}`;
    },
  };
}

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

  const root = identify(child.pid as number);
  const output = outputKeeper();
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', output.add);
  const closed = new Promise((resolve) => child.on('close', resolve));
  let disarm = (): void => {};
  const ended = await new Promise<string>((resolve) => {
    child.on('exit', (code, killer) => resolve(code === null ? `was ended by ${killer}` : `exited with ${code}`));
    const stop = (): void => resolve('was stopped');
    const cancel = systemClock.after(ms, () => resolve(`timed out after ${ms / 1000} s`));
    signal?.addEventListener('abort', stop);
    if (signal?.aborted) stop();
    disarm = () => {
      cancel();
      signal?.removeEventListener('abort', stop);
    };
  });
  disarm();
  const code = child.exitCode ?? undefined;
  await endTree(mark, root);
  await Promise.race([closed, sleep(DRAIN_MS, undefined, { ref: false })]);
  for (const stream of [child.stdout, child.stderr]) stream.destroy();
  return { passed: code === 0, ended, exit_code: code, output: output.text(redact) };
}

export const childCommands: Commands = { run, endAll: (mark) => endTree(mark, undefined) };
