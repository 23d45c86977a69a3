import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

/** A list that is one stop for Tab. The arrow keys, Home and End move among the link or summary of each item. */
export function ArrowList({ kind, children }: { kind: string; children: ComponentChildren }): VNode {
  const list = useRef<HTMLUListElement>(null);
  const current = useRef<HTMLElement | undefined>(undefined);
  const stops = (): HTMLElement[] => [...(list.current?.querySelectorAll<HTMLElement>('a, summary') ?? [])];

  function markStop(target = current.current): void {
    const all = stops();
    if (target && all.includes(target)) current.current = target;
    const stop = current.current?.isConnected ? current.current : all[0];
    for (const one of all) one.tabIndex = one === stop ? 0 : -1;
  }
  useLayoutEffect(() => markStop());

  function move(event: KeyboardEvent): void {
    const all = stops();
    const at = all.indexOf(event.target as HTMLElement);
    const next = all[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: all.length - 1 }[event.key] ?? -1];
    if (at < 0 || !next) return;
    event.preventDefault();
    next.focus();
  }

  return (
    <ul ref={list} class={kind} onKeyDown={move} onFocusIn={({ target }) => markStop(target as HTMLElement)}>
      {children}
    </ul>
  );
}
