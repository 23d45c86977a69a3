import { execFileSync } from 'node:child_process';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import manifest from '../package.json' with { type: 'json' };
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
  mainFields: ['module', 'main'],
  // Packages such as the Redis client load Node's own modules with `require`. Workers has no `import.meta.url`.
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url ?? '/');",
  },
};
// The handlers read the agents' descriptors, but never start an agent or install a lead.
const withoutLaunchCode: Plugin = {
  name: 'without-launch-code',
  setup: ({ onLoad }) => onLoad({ filter: /agents[\\/]\w+[\\/](agent|lead)\.ts$/ }, () => ({ contents: '' })),
};
const handlers: BuildOptions = { ...common, plugins: [...(common.plugins ?? []), withoutLaunchCode] };
const standalone: BuildOptions = { ...handlers, minify: true, keepNames: true };

// lmdb is native, and jsonc-parser's two builds differ in their exports. jose, for OAuth, would never be loaded.
const external = ['lmdb', 'jsonc-parser', 'jose'];

rmSync('dist', { recursive: true, force: true });
const bundles = await Promise.all([
  // Finding and reading its packages file by file would double the time that the command takes to start.
  build({ ...common, entryPoints: { bridged: 'src/entry/main.ts' }, splitting: true, external }),
  build({ ...common, entryPoints: ['src/entry/builtin.ts', 'src/entry/check-store.ts'], external }),
  // The dependencies stay outside, so that a program which mounts the app shares one Hono with it.
  build({ ...handlers, entryPoints: { index: 'src/index.ts' }, external: Object.keys(manifest.dependencies) }),
  // These two need no node_modules.
  build({ ...standalone, entryPoints: { handler: 'src/index.ts' } }),
  build({ ...standalone, entryPoints: { workers: 'src/entry/cloudflare.ts' }, conditions: ['workerd', 'worker'] }),
]);

const inputs = bundles.flatMap(({ metafile }) => Object.keys(metafile?.inputs ?? {}));
const inThePage = ['preact', 'diff'].map((name) => `node_modules/${name}/package.json`);
writeFileSync('dist/NOTICES.txt', noticesOf([...inputs, ...inThePage]));

execFileSync('tsc', ['-p', 'tsconfig.build.json'], { stdio: 'inherit' });
// tsc also declares the modules that no export refers to, and some of those name packages that are not installed.
const listed = execFileSync(
  'tsc',
  ['--ignoreConfig', '--listFilesOnly', '--module', 'nodenext', 'dist/types/index.d.ts'],
  { encoding: 'utf8' },
);
const reachable = new Set(listed.split('\n').map((path) => resolve(path)));
for (const name of readdirSync('dist/types', { recursive: true, encoding: 'utf8' })) {
  const path = resolve('dist/types', name);
  if (path.endsWith('.d.ts') && !reachable.has(path)) rmSync(path);
}
