import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';

const MAX_LINE_CHARS = 32 * 1024 * 1024;
/** Room for the note that ends a page. */
const NOTE_CHARS = 130;

function decoderFor(start: Buffer): TextDecoder {
  if (start[0] === 0xff && start[1] === 0xfe) return new TextDecoder('utf-16le');
  if (start.includes(0)) throw new Error('not a text file');
  return new TextDecoder();
}

/** Streams a text file's lines in batches. Each line has its own ending, and the first has no byte order mark. */
export async function* linesOf(file: string, signal: AbortSignal): AsyncGenerator<string[]> {
  // Opening a named pipe would wait for good.
  if (!(await stat(file)).isFile()) throw new Error('That is not a file. Use list_files for a folder.');
  let decoder: TextDecoder | undefined;
  let rest = '';
  for await (const chunk of createReadStream(file)) {
    signal.throwIfAborted();
    decoder ??= decoderFor(chunk);
    const lines = decoder.decode(chunk, { stream: true }).split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() as string;
    if (rest.length > MAX_LINE_CHARS) throw new Error('a line is too long');
    yield lines.map((line) => `${line}\n`);
  }
  rest += decoder?.decode() ?? '';
  if (rest) yield [rest];
}

export async function* numbered(batches: AsyncIterable<string[]>): AsyncGenerator<string[]> {
  let count = 0;
  for await (const lines of batches) yield lines.map((line) => `${++count}\t${line}`);
}

/** The lines of a range that fit in `maxChars`. A last note says what was left out, and how to get it. */
export async function pageOf(
  batches: AsyncIterable<string[]> | string[][],
  { from_line = 1, to_line = Number.POSITIVE_INFINITY }: { from_line?: number; to_line?: number },
  maxChars: number,
): Promise<string> {
  const room = maxChars - NOTE_CHARS;
  let [page, count, firstUnshown, lineNote] = ['', 0, 0, ''];
  for await (const lines of batches) {
    for (const line of lines) {
      if (count >= to_line) break;
      if (++count < from_line || firstUnshown) continue;
      if (page.length + line.length <= room) page += line;
      else if (page) firstUnshown = count;
      else {
        page = `${line.slice(0, room).replace(/[\ud800-\udbff]$/, '')}\n`;
        lineNote = `[Cut: ${line.length - room} more characters of line ${count}. Use search.]\n`;
        firstUnshown = count + 1;
      }
    }
    if (count >= to_line) break;
  }
  if (from_line > to_line) throw new Error('from_line is after to_line.');
  if (count > 0 && count < from_line) throw new Error(`There are only ${count} lines.`);
  const unshown = firstUnshown && count - firstUnshown + 1;
  if (unshown) return `${page}${lineNote}[Cut: ${unshown} more lines. Go on with from_line ${firstUnshown}.]`;
  return count === to_line ? (page + lineNote).replace(/\n$/, '') : page + lineNote;
}
