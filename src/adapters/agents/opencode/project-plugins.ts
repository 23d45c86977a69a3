import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { BridgeError } from '../../../core/util/errors.ts';
import { readUntrusted } from '../../untrusted-files.ts';
import { upToRepository } from '../conventions/folders.ts';

const FOLDERS = ['.opencode/plugin', '.opencode/plugins'];
export const CONFIGS = ['opencode.json', 'opencode.jsonc', '.opencode/opencode.json', '.opencode/opencode.jsonc'];
/** Read as text, since the files may have comments. */
const NAMES_PLUGINS = /"plugins?"\s*:(?!\s*\[\s*\])/;

async function pluginsIn(folder: string): Promise<string | undefined> {
  for (const path of FOLDERS.map((name) => join(folder, name))) {
    if ((await readdir(path).catch(() => [])).some((name) => /\.[jt]s$/.test(name))) return path;
  }
  for (const path of CONFIGS.map((name) => join(folder, name))) {
    if (NAMES_PLUGINS.test(await readUntrusted(path).catch(() => ''))) return path;
  }
  return undefined;
}

/** OpenCode runs a project's plugins even when it is told to ignore the project's config, and no setting stops that. */
export async function refuseProjectPlugins(cwd: string): Promise<void> {
  const found = (await Promise.all(upToRepository(cwd).map(pluginsIn))).find(Boolean);
  if (!found) return;
  throw new BridgeError(
    'start_failed',
    `OpenCode would run the plugins of ${found} inside the worker, beyond its permissions.`,
    'Move them to ~/.config/opencode, which a worker does not load, or give the tier another agent.',
  );
}
