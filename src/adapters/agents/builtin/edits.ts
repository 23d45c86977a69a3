// Edits work on bytes, held as latin1 strings, so that whatever they do not replace stays exactly as it was.

import { isUtf8 } from 'node:buffer';

const BOM = '\xef\xbb\xbf';
const LINE = /([^\n]*?)(\r?\n)/gy;

const toBytes = (text: string): string => Buffer.from(text).toString('latin1');

function checkEncoding(file: Buffer, added: string): void {
  if (file.includes(0)) throw new Error('That file is binary or UTF-16, and this would corrupt it.');
  if (/\P{ASCII}/u.test(added) && !isUtf8(file))
    throw new Error('That file is not UTF-8, so only ASCII can be written to it. Use edit_file on ASCII parts.');
}

/** A line that `original` has too keeps its ending. A new line ends as the line before it does. */
function withEndingsOf(original: string, text: string, firstEnding: string): string {
  const endings = new Map<string, string[]>();
  for (const [, line = '', ending = ''] of [...original.matchAll(LINE)].reverse()) {
    if (!endings.get(line)?.push(ending)) endings.set(line, [ending]);
  }
  let ending = firstEnding;
  return text.replace(LINE, (_, line) => {
    ending = endings.get(line)?.pop() ?? ending;
    return line + ending;
  });
}

/** The ending of the line at that index or, for a last line with none, of the line before. */
function endingAt(bytes: string, index: number): string {
  const next = bytes.indexOf('\n', index);
  return bytes[(next < 0 ? bytes.lastIndexOf('\n') : next) - 1] === '\r' ? '\r\n' : '\n';
}

/** Replaces the one place that reads `old`, with either line ending. */
export function replaceOnce(file: Buffer, old: string, replacement: string): Buffer {
  checkEncoding(file, replacement);
  const bytes = file.toString('latin1');
  const pattern = toBytes(old)
    .replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
    .replace(/\r?\n/g, '\\r?\\n');
  const [match, ...others] = bytes.matchAll(new RegExp(pattern, 'g'));
  if (!match || others.length > 0)
    throw new Error(`\`old\` is in the file ${match ? others.length + 1 : 0} times, and must be there once.`);
  const added = withEndingsOf(match[0], toBytes(replacement), endingAt(bytes, match.index));
  return Buffer.from(bytes.slice(0, match.index) + added + bytes.slice(match.index + match[0].length), 'latin1');
}

/** Replaces all of a file's text, and keeps its line endings and byte order mark. */
export function replaceAll(file: Buffer, content: string): Buffer {
  checkEncoding(file, content);
  const bytes = file.toString('latin1');
  const marked = bytes.startsWith(BOM) ? BOM + toBytes(content.replace(/^\ufeff/, '')) : toBytes(content);
  return Buffer.from(bytes.includes('\n') ? withEndingsOf(bytes, marked, endingAt(bytes, 0)) : marked, 'latin1');
}
