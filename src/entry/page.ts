import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import type { PageFiles } from '../handlers/page.ts';

const inUi = (name: string): string => fileURLToPath(new URL(`../ui/${name}`, import.meta.url));

/** Bundles the web page from its source. The build replaces this file with the result. */
export async function pageFiles(): Promise<PageFiles> {
  const { build } = await import('esbuild');
  const { outputFiles } = await build({
    entryPoints: [inUi('main.tsx')],
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
  });
  const [html, style] = await Promise.all([readFile(inUi('index.html'), 'utf8'), readFile(inUi('style.css'), 'utf8')]);
  return { html, style, script: outputFiles[0]?.text ?? '' };
}
