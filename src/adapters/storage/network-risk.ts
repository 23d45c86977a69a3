import { join } from 'node:path';
import type { Config } from '../../core/config/schema.ts';
import { isWithin, realPathOnceMade } from '../paths.ts';
import { platform } from '../platform/index.ts';

/** Returns a warning if the embedded store is, or would be, on a network file system, where lmdb's locks do not hold. */
export async function networkRisk({ storage }: Config, stateDir: string): Promise<string | undefined> {
  if (storage.url !== 'lmdb') return undefined;
  const real = realPathOnceMade(join(stateDir, 'store'));
  const mount = (await platform.mounts().catch(() => []))
    .filter(({ path }) => isWithin(path, real))
    .sort((a, b) => a.path.length - b.path.length)
    .at(-1);
  return mount?.isRemote
    ? `${stateDir} is on a network file system (${mount.type}), which can damage the store. Set state_dir to a folder on a local disk`
    : undefined;
}
