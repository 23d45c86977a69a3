import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { InputBox } from '../../../core/ports/agent.ts';
import { readUntrusted } from '../../untrusted-files.ts';
import { showsHint } from '../screen-hint.ts';
import { sessionsDirOf } from './config.ts';

/** The upper rule may carry the session's name. */
const RULE = /^─{3,}.*─$/;
const PLACEHOLDER = /^Try "[^\n]*["…]$/;

/** The input box lies between the last two rules on the screen. Its first row starts with `❯`, or `!` in shell mode. */
export function inputBox(screen: string): InputBox {
  const rows = screen.split('\n').map((row) => row.trimEnd());
  const bottom = rows.findLastIndex((row) => RULE.test(row));
  const top = rows.findLastIndex((row, index) => index < bottom && RULE.test(row));
  const box = rows.slice(top + 1, bottom).join('\n');
  if (top < 0 || !/^[❯>!]/.test(box)) return { kind: 'hidden' };
  const text = box.replace(/^[❯>]/, '').trim();
  return { kind: 'text', text: PLACEHOLDER.test(text) ? '' : text };
}

/** After an error, the empty box shows a hint whose words vary. */
export const isHint = (styledScreen: string): boolean => showsHint(styledScreen, '❯');

/**
 * No hook follows an interrupt, so the session's status file is the only quick sign of one. That file is internal to
 * Claude Code: if a release drops it, an interrupted worker is restarted instead.
 */
export async function isIdle(dir: string): Promise<boolean | undefined> {
  try {
    // The file is named by a pid, which differs from the pane's under a wrapper. Each start empties the folder.
    const folder = sessionsDirOf(dir);
    const name = (await readdir(folder)).find((name) => /^\d+\.json$/.test(name)) ?? '';
    const { status } = JSON.parse(await readUntrusted(join(folder, name)));
    if (status === 'busy' || status === 'waiting') return false;
    return typeof status === 'string' ? true : undefined;
  } catch {
    return undefined;
  }
}
