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
    const positionOf = (): string => {
      const { x, y } = button.getBoundingClientRect();
      return [x, y].map(Math.round).join();
    };
    let position: string | undefined;
    let timer: number | undefined;
    function measure(): void {
      if (position === positionOf()) return;
      position = positionOf();
      button.ariaDisabled = 'true';
      clearTimeout(timer);
      timer = setTimeout(() => button.removeAttribute('aria-disabled'), STEADY_MS);
    }
    // The user's own scrolling surprises nobody.
    function follow(): void {
      position = positionOf();
    }
    measure();
    const observer = new MutationObserver(measure);
    observer.observe(document.body, { subtree: true, childList: true, characterData: true });
    addEventListener('scroll', follow);
    return () => {
      observer.disconnect();
      removeEventListener('scroll', follow);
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
