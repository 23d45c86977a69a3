// Parses each shell line that its parent sends, and says what it found. No line is run.

import { contentsOf, plainChain } from '../../../src/core/policy/shell.ts';

process.on('message', (line) => {
  const { commands, isWhole } = contentsOf(line);
  const plain = plainChain(line)?.flatMap((link) => link.commands.map(({ argv }) => argv));
  process.send({ plain, isWhole, lastWords: commands.map((argv) => argv.at(-1)) });
});
