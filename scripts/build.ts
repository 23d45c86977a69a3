import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import { bundledScripts } from '../src/adapters/agents/scripts/bundle.ts';
import { pageFiles } from '../src/entry/page.ts';
import { noticesOf } from './notices.ts';

/** Replaces the module that exports `compute` with one that holds its result, so that the build needs no esbuild. */
async function precomputed(filter: RegExp, compute: () => Promise<unknown>): Promise<Plugin> {
  const contents = `export const ${compute.name} = async () => (${JSON.stringify(await compute())});`;
  return { name: compute.name, setup: ({ onLoad }) => onLoad({ filter }, () => ({ contents })) };
}

const common: BuildOptions = {
  outdir: 'dist',
  bundle: true,
  format: 'esm',
  target: 'node20.19',
  platform: 'node',
  metafile: true,
  logLevel: 'warning',
  plugins: [
    await precomputed(/entry[\\/]page\.ts$/, pageFiles),
    await precomputed(/scripts[\\/]bundle\.ts$/, bundledScripts),
  ],
};

// Packages such as the Redis client ask for Node's own modules with `require`.
const withPackages = (base: string): BuildOptions => ({
  ...common,
  mainFields: ['module', 'main'],
  banner: { js: `import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(${base});` },
});
const standalone = { minify: true, keepNames: true };

rmSync('dist', { recursive: true, force: true });
await build({
  ...common,
  entryPoints: { builtin: 'src/entry/builtin.ts', index: 'src/index.ts' },
  splitting: true,
  packages: 'external',
});
// Finding and reading its packages file by file would double the time that the command takes to start.
const command = await build({
  ...withPackages('import.meta.url'),
  entryPoints: { bridged: 'src/entry/main.ts' },
  splitting: true,
  // lmdb is native, and jsonc-parser's two builds differ in their exports. jose, for OAuth, would be a chunk never loaded.
  external: ['lmdb', 'jsonc-parser', 'jose'],
});
// These two need no node_modules.
const handler = await build({
  ...withPackages('import.meta.url'),
  ...standalone,
  entryPoints: { handler: 'src/index.ts' },
});
await build({
  ...withPackages("'/'"),
  ...standalone,
  entryPoints: { workers: 'src/entry/cloudflare.ts' },
  conditions: ['workerd', 'worker'],
});
const bundled = [command, handler].flatMap(({ metafile }) => Object.keys(metafile?.inputs ?? {}));
writeFileSync('dist/NOTICES.txt', noticesOf(bundled));
execFileSync('tsc', ['-p', 'tsconfig.build.json'], { stdio: 'inherit' });
