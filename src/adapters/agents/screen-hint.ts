import { stripVTControlCharacters } from 'node:util';

/**
 * Whether an input box shows its agent's own hint. Unlike a draft, a hint is faint, but for the cursor's letter. The box
 * is the last row that starts with the `prompt` character, or with `!` in shell mode.
 */
export function showsHint(styledScreen: string, prompt: string): boolean {
  const row = styledScreen
    .split('\n')
    .findLast((one) => [prompt, '!'].includes(stripVTControlCharacters(one)[0] ?? ''));
  const seen = { faint: '', plain: '' };
  let style: keyof typeof seen = 'plain';
  for (const piece of row?.split('\x1b[') ?? []) {
    const [, codes, text = piece] = /^([\d;:]*)m(.*)$/s.exec(piece) ?? [];
    // A colour's numbers are not styles.
    for (const code of codes?.replace(/[345]8;(5;\d+|2;\d+;\d+;\d+)/g, '39').split(';') ?? [])
      if (['', '0', '2', '22'].includes(code)) style = code === '2' ? 'faint' : 'plain';
    seen[style] += text.replaceAll(prompt, '').replace(/\s/g, '');
  }
  return seen.plain.length <= 1 && /^\p{L}/u.test(seen.faint);
}
