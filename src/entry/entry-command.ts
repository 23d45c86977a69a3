import { createRequire } from 'node:module';
import { dirname, extname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const here = fileURLToPath(import.meta.url);

/** The path of another of bridged's entries. They lie beside this file, in the source and in the build. */
export const entryPath = (name: 'builtin' | 'check-store'): string => join(dirname(here), `${name}${extname(here)}`);

export function entryCommand(path: string): string[] {
  const needsLoader = extname(path) === '.ts' && !process.versions.bun;
  const loader = needsLoader ? ['--import', pathToFileURL(createRequire(here).resolve('tsx')).href] : [];
  return [process.execPath, ...loader, path];
}
