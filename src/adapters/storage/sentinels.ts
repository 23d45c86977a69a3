import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Sentinels } from '../../core/ports/sentinels.ts';

/** A sentinel is an empty file, so no watcher can see half of one. Its folder may be moved or deleted at any time. */
export function sentinelFiles(folder: string): Sentinels {
  const prepare = async (): Promise<void> => void (await mkdir(folder, { recursive: true }));
  return {
    prepare,
    async write(name) {
      const create = (): Promise<void> => writeFile(join(folder, name), '', { flag: 'wx' });
      await create()
        .catch((error) => (error.code === 'ENOENT' ? prepare().then(create) : Promise.reject(error)))
        .catch((error) => {
          if (error.code !== 'EEXIST') throw error;
        });
    },
    remove: (name) => rm(join(folder, name), { force: true }),
  };
}
