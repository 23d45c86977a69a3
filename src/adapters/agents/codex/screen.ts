import type { InputBox } from '../../../core/ports/agent.ts';
import { showsHint } from '../screen-hint.ts';

const PLACEHOLDER = 'Ask Codex to do anything';
const FOOTER_ROWS = 2;

/** The box has rules around it only where Codex cannot learn the terminal's colours. Elsewhere these rows are blank. */
const isEdge = (row: string): boolean => /^─*$/.test(row);

/**
 * The input box begins at the last row that starts with `›`, or `!` in shell mode, and only the footer follows it. Past
 * prompts and a dialog's numbered choice start with `›` too.
 */
export function inputBox(screen: string): InputBox {
  const rows = screen.split('\n').map((row) => row.trimEnd());
  const top = rows.findLastIndex((row) => /^[›!]/.test(row));
  const below = rows.slice(top);
  const bottom = below.findIndex(isEdge);
  if (top < 0 || bottom < 0 || /^› \d+\. /.test(rows[top] ?? '')) return { kind: 'hidden' };
  const footer = below.slice(bottom).filter((row) => !isEdge(row));
  if (footer.length > FOOTER_ROWS || footer.some((row) => !row.startsWith('  '))) return { kind: 'hidden' };
  const text = below.slice(0, bottom).join('\n').replace(/^›/, '').trim();
  // An empty first row, with no placeholder, belongs to a draft that goes on below.
  if (!text) return { kind: 'hidden' };
  return { kind: 'text', text: text === PLACEHOLDER ? '' : text };
}

/** A narrow pane cuts the placeholder short, and only its style then tells it from a draft. */
export const isHint = (styledScreen: string): boolean => showsHint(styledScreen, '›');
