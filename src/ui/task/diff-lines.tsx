import type { StructuredPatchHunk } from 'diff';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { visible } from '../../format.ts';
import { useMore } from '../parts/more.tsx';

const LINES_AT_ONCE = 1000;
const CHARS_AT_ONCE = 2000;

interface Line {
  text: string;
  /** Its numbers in the file before and after. */
  before?: number;
  after?: number;
}

function numbered(hunks: StructuredPatchHunk[]): Line[] {
  return hunks.flatMap(({ oldStart, newStart, lines }, at) => {
    let [before, after] = [oldStart, newStart];
    const rows = lines.map((text) => ({
      text,
      before: text[0] === ' ' || text[0] === '-' ? before++ : undefined,
      after: text[0] === ' ' || text[0] === '+' ? after++ : undefined,
    }));
    return at > 0 ? [{ text: '⋯' }, ...rows] : rows;
  });
}

function Row({ text, before, after }: Line): VNode {
  const [length, more] = useMore(text.length, CHARS_AT_ONCE, 'character');
  const kind = { '+': 'added', '-': 'removed', ' ': '' }[text[0] ?? ' '] ?? 'quiet';
  return (
    <div class={`diff-line ${kind}`}>
      <span class="number">{before}</span>
      <span class="number">{after}</span>
      <span>
        {visible(text.slice(0, length).replace(/\r$/, '␍'))}
        {more}
      </span>
    </div>
  );
}

export function DiffLines({ hunks }: { hunks: StructuredPatchHunk[] }): VNode {
  const lines = useMemo(() => numbered(hunks), [hunks]);
  const [shown, more] = useMore(lines.length, LINES_AT_ONCE, 'line');
  if (lines.length === 0)
    return <p class="quiet">No lines of text have changed. The file may be binary, or not UTF-8.</p>;
  return (
    <>
      {lines.slice(0, shown).map((line, at) => (
        <Row key={at} {...line} />
      ))}
      {more}
    </>
  );
}
