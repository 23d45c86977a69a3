import { stat } from 'node:fs/promises';

/** A process keeps its folder when that is moved or deleted, so the path may come to mean another. Absent if nothing is there. */
export const folderIdOf = (path: string): Promise<string | undefined> =>
  stat(path, { bigint: true }).then(
    ({ dev, ino }) => `${dev}:${ino}`,
    () => undefined,
  );
