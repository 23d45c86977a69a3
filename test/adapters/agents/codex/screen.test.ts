import { expect, test } from 'vitest';
import { inputBox } from '../../../../src/adapters/agents/codex/screen.ts';

const FOOTER = '  some-model default · /project\n  ? for shortcuts\n';

test.each(['──────', ''])("Codex's input box is read with edges of %j", (edge) => {
  const box = (rows) => inputBox(['› an old prompt', '', '• Done.', edge, ...rows, edge, FOOTER].join('\n'));
  expect(box(['› Ask Codex to do anything'])).toEqual({ kind: 'text', text: '' });
  expect(box(['› a draft', '  of two rows'])).toEqual({ kind: 'text', text: 'a draft\n  of two rows' });
  expect(box(['! ls'])).toEqual({ kind: 'text', text: '! ls' });
  expect(box(['›', '', '  a draft below'])).toEqual({ kind: 'hidden' });
});

test.each([
  '  Hooks need review\n\n› 1. Review hooks\n  2. Trust all\n\n  enter confirm\n',
  '› an old prompt\n\n• Done.\n\n  a dialog with no choices\n',
  '',
])('it is hidden on the screen %j', (screen) => {
  expect(inputBox(screen)).toEqual({ kind: 'hidden' });
});
