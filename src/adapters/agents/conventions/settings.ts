// A worker loads none of a project's settings, since those can grant. What they forbid is copied into its own.

import { join } from 'node:path';
import type { Launch } from '../../../core/ports/run.ts';
import { BridgeError } from '../../../core/util/errors.ts';
import { readUntrusted } from '../../untrusted-files.ts';
import { parseJsonc } from '../jsonc.ts';
import { projectFolders } from './folders.ts';

export interface SettingsFile {
  /** The folder that it belongs to, in each of the project's roots. */
  folders: string[];
  settings: NonNullable<ReturnType<typeof parseJsonc>>;
}

/** The JSON files of those names, from the repository's root down to the worker's folder. */
export async function readProjectSettings(launch: Launch, names: string[]): Promise<SettingsFile[]> {
  const { roots, levels } = projectFolders(launch);
  const files: SettingsFile[] = [];
  for (const level of levels) {
    const folders = roots.map((root) => join(root, level));
    for (const path of folders.flatMap((folder) => names.map((name) => join(folder, name)))) {
      const text = (await readUntrusted(path).catch(() => '')).trim();
      if (!text) continue;
      const settings = parseJsonc(text);
      if (!settings)
        throw new BridgeError(
          'start_failed',
          `${path} is not valid JSON, so what it forbids is not known. Correct it.`,
        );
      files.push({ folders, settings });
    }
  }
  return files;
}
