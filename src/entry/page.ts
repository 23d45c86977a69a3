import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import type { PageFiles } from '../handlers/page.ts';

const inUi = (name: string): string => fileURLToPath(new URL(`../ui/${name}`, import.meta.url));

/** Bundles the web page from its source. The build replaces this file with the result. */
export async function pageFiles(): Promise<PageFiles> {
  const { build } = await import('esbuild');
  const bundle = async (name: string): Promise<string> => {
    const { outputFiles } = await build({
      entryPoints: [inUi(name)],
      bundle: true,
      minify: true,
      format: 'esm',
      write: false,
    });
    return outputFiles[0]?.text ?? '';
  };
  const [html, style, script] = await Promise.all([
    readFile(inUi('index.html'), 'utf8'),
    bundle('styles/index.css'),
    bundle('main.tsx'),
  ]);
  return { html, style, script };
}
