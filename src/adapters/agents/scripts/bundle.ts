// A script runs in a worker, as its agent's hook or plugin. Each run's folder gets a copy that imports only Node's own
// modules, so a live worker keeps working when bridged is upgraded or removed.

import { fileURLToPath } from 'node:url';

type Scripts = Record<'claude' | 'codex' | 'opencode' | 'relay', string>;

async function bundle(entry: string): Promise<string> {
  const { build } = await import('esbuild');
  const { outputFiles } = await build({
    absWorkingDir: fileURLToPath(new URL('..', import.meta.url)),
    entryPoints: [entry],
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    write: false,
  });
  return outputFiles[0]?.text ?? '';
}

let scripts: Scripts | undefined;

/** Returns the text of each agent's `script.ts` and of the sandbox's relay, bundled. The build replaces this file with the result. */
export async function bundledScripts(): Promise<Scripts> {
  scripts ??= {
    claude: await bundle('claude/script.ts'),
    codex: await bundle('codex/script.ts'),
    opencode: await bundle('opencode/script.ts'),
    relay: await bundle('../sandbox/relay.ts'),
  };
  return scripts;
}
