import { isInside } from '../../paths.ts';

/** The files that an `apply_patch` text names. */
export const pathsInPatch = (patch: string): string[] =>
  [...patch.matchAll(/^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):([^\n]*)/gm)].map(([, path = '']) =>
    path.trim(),
  );

/** False for an edit that names no file, since its target is unknown. */
export async function editsInside(folder: string, paths: string[]): Promise<boolean> {
  return paths.length > 0 && (await Promise.all(paths.map((path) => isInside(folder, path, true)))).every(Boolean);
}
