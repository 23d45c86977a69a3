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
  entryPoints: { bridged: 'src/entry/node.ts', builtin: 'src/entry/builtin.ts', index: 'src/index.ts' },
  splitting: true,
  packages: 'external',
  platform: 'node',
});
execFileSync('tsc', ['-p', 'tsconfig.build.json'], { stdio: 'inherit' });
