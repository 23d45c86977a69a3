import { relative } from 'node:path';
import { someOf } from '../../../core/util/text.ts';
import { linesOf } from './lines.ts';
import { openMatcher, TOO_SLOW } from './matcher.ts';
import { type Found, reasonOf } from './project-files.ts';

const MAX_MATCHES = 200;
const MAX_SLOW_FILES = 3;

export interface Search {
  pattern: RegExp;
  files: AsyncIterable<Found> | Found[];
  isDenied(path: string): boolean;
  /** Paths are shown relative to this. */
  folder: string;
  maxChars: number;
  signal: AbortSignal;
}

export async function search({ pattern, files, isDenied, folder, maxChars, signal }: Search): Promise<string> {
  const matches: string[] = [];
  const unsearched = new Map<string, string[]>();
  const matcher = openMatcher(pattern, signal);
  let isStopped = false;

  async function searchFile(path: string, name: string): Promise<undefined> {
    let count = 0;
    for await (const lines of linesOf(path, signal)) {
      for (const { index, text } of await matcher.match(lines)) {
        if (matches.push(`${name}:${count + index + 1}: ${text}`) > MAX_MATCHES) return;
      }
      count += lines.length;
    }
  }

  try {
    for await (const { path, skipped } of files) {
      if (isStopped) break;
      const name = relative(folder, path);
      const reason = skipped ?? (isDenied(path) ? 'deny_read' : await searchFile(path, name).catch(reasonOf));
      signal.throwIfAborted();
      if (reason && !unsearched.get(reason)?.push(name)) unsearched.set(reason, [name]);
      isStopped = matches.length > MAX_MATCHES || unsearched.get(TOO_SLOW)?.length === MAX_SLOW_FILES;
    }
  } finally {
    matcher.close();
  }

  const notes = [...unsearched].map(([reason, names]) => `[Not searched (${reason}): ${someOf(names)}.]`);
  const cutNote = '[Cut: there may be more matches. Narrow the pattern or the path.]';
  let room = maxChars - [...notes, cutNote].join('\n').length;
  const shown = matches.slice(0, MAX_MATCHES).filter((match, at) => {
    room -= match.length + 1;
    return room >= 0 || at === 0;
  });
  if (isStopped || shown.length < matches.length) notes.push(cutNote);
  return [...(shown.length > 0 ? shown : ['No line matches.']), ...notes].join('\n');
}
