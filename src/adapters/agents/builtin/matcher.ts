// Patterns are matched in a child process, since on Bun only a kill stops one that backtracks without end.

import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';

/** The argument that makes the agent's program a matcher. */
export const MATCHER_ARGUMENT = 'match';
export const TOO_SLOW = 'the pattern is too slow';
/** For one batch of lines. */
const MATCH_MS = 2000;
const SHOWN_CHARS = 300;

interface Match {
  /** Of the line, in its batch. */
  index: number;
  text: string;
}

export interface Matcher {
  match(lines: string[]): Promise<Match[]>;
  close(): void;
}

/** The line, or the part of a long one around its match. */
function matchIn(line: string, pattern: RegExp): string | undefined {
  const text = line.endsWith('\n') ? line.slice(0, -1) : line;
  const match = pattern.exec(text) ?? (text.endsWith('\r') && pattern.exec(text.slice(0, -1)));
  if (!match) return undefined;
  if (text.length <= SHOWN_CHARS) return text;
  const from = Math.max(0, match.index - SHOWN_CHARS / 3);
  const part = text.slice(from, from + SHOWN_CHARS).replace(/\p{Surrogate}/gu, '');
  return `${from > 0 ? '…' : ''}${part}${from + SHOWN_CHARS < text.length ? '…' : ''}`;
}

/** The child's side. It ends when its parent does. */
export function serveMatcher(): void {
  process.on('message', ({ source, lines }: { source: string; lines: string[] }) => {
    const pattern = new RegExp(source);
    const all = lines.map((line, index) => ({ index, text: matchIn(line, pattern) }));
    process.send?.(all.filter(({ text }) => text !== undefined));
  });
  process.send?.('ready');
}

function nextMessage(child: ChildProcess, signal: AbortSignal, ms?: number): Promise<unknown> {
  signal.throwIfAborted();
  const stop = new AbortController();
  const failing = (reason: string) => (): void => stop.abort(new Error(reason));
  const [cancel, exit] = [failing('cancelled'), failing('the matcher failed')];
  const timer = ms && setTimeout(failing(TOO_SLOW), ms);
  signal.addEventListener('abort', cancel);
  child.on('exit', exit);
  return once(child, 'message', { signal: stop.signal })
    .then(
      ([message]) => message,
      (error) => Promise.reject(stop.signal.reason ?? error),
    )
    .finally(() => {
      clearTimeout(timer);
      signal.removeEventListener('abort', cancel);
      child.off('exit', exit);
    });
}

export function openMatcher({ source }: RegExp, signal: AbortSignal): Matcher {
  let child: ChildProcess | undefined;
  function close(): void {
    child?.kill('SIGKILL');
    child = undefined;
  }
  return {
    async match(lines) {
      try {
        if (!child) {
          child = fork(process.argv[1] as string, [MATCHER_ARGUMENT], { stdio: ['ignore', 'ignore', 'ignore', 'ipc'] });
          await nextMessage(
            child.on('error', () => {}),
            signal,
          );
        }
        child.send({ source, lines });
        return (await nextMessage(child, signal, MATCH_MS)) as Match[];
      } catch (error) {
        close();
        throw error;
      }
    },
    close,
  };
}
