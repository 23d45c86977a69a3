// A script runs in a worker, as its agent's hook or plugin. Each run's folder gets a copy that imports only Node's own
// modules, so a live worker keeps working when bridged is upgraded or removed.

import { fileURLToPath } from 'node:url';

type Scripts = Record<'claude' | 'codex' | 'opencode', string>;

async function bundle(agent: keyof Scripts): Promise<string> {
  const { build } = await import('esbuild');
  const { outputFiles } = await build({
    absWorkingDir: fileURLToPath(new URL('..', import.meta.url)),
    entryPoints: [`${agent}/script.ts`],
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    write: false,
  });
  return outputFiles[0]?.text ?? '';
}

let scripts: Scripts | undefined;

/** Returns the text of each agent's `script.ts`, bundled. The build replaces this file with the result. */
export async function bundledScripts(): Promise<Scripts> {
  scripts ??= { claude: await bundle('claude'), codex: await bundle('codex'), opencode: await bundle('opencode') };
  return scripts;
}
