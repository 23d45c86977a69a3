// Text that the user has yet to send. It outlives a failed send, a reload and a visit to another page.

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';

export interface Draft {
  text: string;
  isBlank: boolean;
  set(text: string): void;
}

export function useDraft(name: string): Draft {
  const key = `${location.pathname} draft ${name}`;
  const [text, setText] = useState(() => sessionStorage.getItem(key) ?? '');
  return {
    text,
    isBlank: text.trim() === '',
    set(next) {
      setText(next);
      if (next) sessionStorage.setItem(key, next);
      else sessionStorage.removeItem(key);
    },
  };
}

interface DraftBoxProps {
  draft: Draft;
  label: string;
  placeholder?: string;
  rows?: number;
  /** While it is being sent, since a send that succeeds clears it. */
  busy: boolean;
  /** For Ctrl+Enter. */
  onSend(): void;
}

export const DraftBox = ({ draft, label, placeholder, rows = 3, busy, onSend }: DraftBoxProps): VNode => (
  <textarea
    aria-label={label}
    placeholder={placeholder}
    rows={rows}
    readOnly={busy}
    value={draft.text}
    onInput={({ currentTarget }) => draft.set(currentTarget.value)}
    onKeyDown={({ key, ctrlKey, metaKey }) => key === 'Enter' && (ctrlKey || metaKey) && onSend()}
  />
);
