import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import { pageFiles } from '../src/entry/page.ts';

const page = JSON.stringify(await pageFiles());
const builtPage: Plugin = {
  name: 'page',
  setup: ({ onLoad }) =>
    onLoad({ filter: /entry[\\/]page\.ts$/ }, () => ({ contents: `export const pageFiles = async () => (${page});` })),
};
const common: BuildOptions = {
  outdir: 'dist',
  bundle: true,
  format: 'esm',
  target: 'node20.19',
  logLevel: 'warning',
  plugins: [builtPage],
};

rmSync('dist', { recursive: true, force: true });
await build({
  ...common,
  entryPoints: { bridged: 'src/entry/main.ts', builtin: 'src/entry/builtin.ts', index: 'src/index.ts' },
  splitting: true,
  packages: 'external',
  platform: 'node',
});
// These two need no node_modules. The Redis client asks for Node's own modules with `require`.
const standalone = (base: string): BuildOptions => ({
  ...common,
  platform: 'node',
  minify: true,
  keepNames: true,
  mainFields: ['module', 'main'],
  banner: { js: `import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(${base});` },
});
await build({ ...standalone('import.meta.url'), entryPoints: { handler: 'src/index.ts' } });
await build({
  ...standalone("'/'"),
  entryPoints: { workers: 'src/entry/workers.ts' },
  conditions: ['workerd', 'worker'],
});
execFileSync('tsc', ['-p', 'tsconfig.build.json'], { stdio: 'inherit' });
