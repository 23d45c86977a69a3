import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

/** About the time that a person needs to notice a change and hold back a click. */
const STEADY_MS = 700;

interface SteadyButtonProps {
  onPress(): void;
  kind?: 'main' | 'danger';
  disabled?: boolean;
  children: ComponentChildren;
}

/**
 * A button for what cannot be taken back. It ignores the pointer just after it has appeared or moved, since that click was
 * aimed at what stood there before. A key press goes to the element that has the focus, so it always counts.
 */
export function SteadyButton({ onPress, kind, disabled, children }: SteadyButtonProps): VNode {
  const ref = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => {
    const button = ref.current as HTMLButtonElement;
    let place: string | undefined;
    let timer: number | undefined;
    function measure(): void {
      const { x, y } = button.getBoundingClientRect();
      const now = [x + scrollX, y + scrollY].map(Math.round).join();
      if (now === place) return;
      place = now;
      button.ariaDisabled = 'true';
      clearTimeout(timer);
      timer = setTimeout(() => button.removeAttribute('aria-disabled'), STEADY_MS);
    }
    measure();
    const observer = new MutationObserver(measure);
    observer.observe(document.body, { subtree: true, childList: true, characterData: true });
    return () => {
      observer.disconnect();
      clearTimeout(timer);
    };
  }, []);
  return (
    <button
      ref={ref}
      type="button"
      class={kind}
      disabled={disabled}
      // `detail` counts the clicks in a row, and is 0 for a key.
      onClick={({ detail, currentTarget }) =>
        (detail === 0 || (detail === 1 && !currentTarget.ariaDisabled)) && onPress()
      }
    >
      {children}
    </button>
  );
}
