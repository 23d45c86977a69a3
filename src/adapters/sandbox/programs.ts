// What must be visible in a sandbox for a command line's programs and scripts to run.

import { lstatSync, readlinkSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isWithin } from '../paths.ts';
import { realPathOf } from './mounts.ts';

const here = fileURLToPath(import.meta.url);
/** Run from its source, bridged's builtin agent needs more than one file. */
const SOURCE = here.endsWith('.ts') ? join(dirname(here), '../../..') : undefined;

/** A package may load any other that was installed with it. */
const installOf = (file: string): string => /^.*?\/node_modules(?=\/)/.exec(file)?.[0] ?? file;

/** The path, with the folder of each link on the way from it to its file. */
function hopsFrom(path: string): string[] {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) return [installOf(path)];
  return [dirname(path), ...hopsFrom(resolve(dirname(path), readlinkSync(path)))];
}

/** A link in `project` may be a worker's doing, so it is not followed out of there. */
export function pathsOfPrograms(words: string[], project: string): string[] {
  const paths = words.map((word) => (word.startsWith('file://') ? fileURLToPath(word) : word)).filter(isAbsolute);
  return paths.flatMap((path) => {
    const real = realPathOf(path);
    if (!real || !statSync(real).isFile() || (isWithin(project, path) && !isWithin(project, real))) return [];
    if (SOURCE && isWithin(join(SOURCE, 'src'), real))
      return ['src', 'node_modules', 'package.json'].map((name) => join(SOURCE, name));
    return [installOf(real), ...hopsFrom(path)];
  });
}
