// Keeps what is worth showing of a command's output, in bounded memory, with its secrets redacted.
import { stripVTControlCharacters } from 'node:util';
import { CUT, failureCollector } from '../core/views/check-output.ts';

const HEAD_CHARS = 1500;
const TAIL_CHARS = 3500;
const SHOWN_CHARS = HEAD_CHARS + TAIL_CHARS;
/** This much is held back at every cut, so that a secret there is still whole when it is redacted. */
const HELD_CHARS = 64 * 1024;

export interface OutputKeeper {
  /** Returns the function that takes one stream's text. The streams are interleaved by whole lines. */
  stream(): (text: string) => void;
  /** Call it once, at the end. A passing command's output keeps its start and its end. */
  text(passed: boolean): string;
}

export function outputCollector(redact: (text: string) => string): OutputKeeper {
  const clean = (text: string): string => redact(stripVTControlCharacters(text));
  const failure = failureCollector(SHOWN_CHARS);
  const streams: { unfinished: string }[] = [];
  let [head, tail, held] = ['', '', ''];

  function keep(lines: string): void {
    head += lines.slice(0, SHOWN_CHARS + 1 - head.length);
    tail = (tail + lines).slice(-TAIL_CHARS);
    failure.add(lines);
  }

  function addLines(lines: string): void {
    held += lines;
    if (held.length < 8 * HELD_CHARS) return;
    const all = clean(held);
    const cut = all.lastIndexOf('\n', all.length - HELD_CHARS) + 1;
    keep(all.slice(0, cut));
    held = all.slice(cut);
  }

  function withoutMiddle(line: string): string {
    const all = clean(line);
    return all.length > 2 * HELD_CHARS ? `${all.slice(0, HELD_CHARS)}…${all.slice(-HELD_CHARS)}` : all;
  }

  return {
    stream() {
      const stream = { unfinished: '' };
      streams.push(stream);
      return (text) => {
        stream.unfinished += text;
        if (text.includes('\n')) {
          // The other stream may come before the last line, which may end a secret of several lines.
          const all = text.endsWith('\n') ? stream.unfinished : redact(stream.unfinished);
          const end = all.lastIndexOf('\n') + 1;
          addLines(all.slice(0, end));
          stream.unfinished = all.slice(end);
        }
        if (stream.unfinished.length > 4 * HELD_CHARS) stream.unfinished = withoutMiddle(stream.unfinished);
      };
    },
    text(passed) {
      keep(clean(held + streams.flatMap(({ unfinished }) => unfinished || []).join('\n')));
      if (head.length <= SHOWN_CHARS) return head;
      return passed ? `${head.slice(0, HEAD_CHARS)}\n${CUT}\n${tail}` : failure.text();
    },
  };
}
