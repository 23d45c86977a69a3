import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { shellQuote } from '../../src/adapters/shell.ts';
import { ROOT } from './sandbox.ts';

/** Returns a root folder with scripted copies of macOS's programs. `printing` gives others their output, by path. */
export function macosRoot(box, printing = {}) {
  const root = join(box.dir, 'macos');
  const ps = [process.execPath, join(ROOT, 'test/support/apple-ps.mjs'), box.dir].map(shellQuote).join(' ');
  const scripts = [
    ['bin/ps', `exec ${ps} "$@"`],
    ...Object.entries(printing).map(([path, text]) => [path, `printf '%s\\n' ${shellQuote(text)}`]),
  ];
  for (const [path, script] of scripts) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  return root;
}
