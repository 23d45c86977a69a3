import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { counted } from '../../format.ts';

/** How many of `total` things to render, and the button that adds `step` more. Rendering all at once could freeze the page. */
export function useMore(total: number, step: number, noun: string): [number, VNode | undefined] {
  const [shown, setShown] = useState(step);
  if (shown >= total) return [total, undefined];
  return [
    shown,
    <button key="more" type="button" class="more" onClick={() => setShown(shown + step)}>
      Show more ({counted(total - shown, noun)} left)
    </button>,
  ];
}
