import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { visible } from '../../format.ts';
import { useMore } from './more.tsx';

const CHARS_AT_ONCE = 100_000;

/** A box of somebody's text. It takes the focus if it scrolls. */
export function Text({ text }: { text: string }): VNode {
  const box = useRef<HTMLPreElement>(null);
  const [length, more] = useMore(text.length, CHARS_AT_ONCE, 'character');
  const shown = useMemo(() => visible(text.slice(0, length)), [text, length]);
  useLayoutEffect(() => {
    const pre = box.current as HTMLPreElement;
    const observer = new ResizeObserver(() => {
      pre.tabIndex = pre.scrollHeight > pre.clientHeight ? 0 : -1;
    });
    observer.observe(pre);
    return () => observer.disconnect();
  }, [shown]);
  return (
    <>
      <pre ref={box}>{shown}</pre>
      {more}
    </>
  );
}
