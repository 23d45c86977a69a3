// Turns what a box may reach into bubblewrap's mounts.

import { existsSync, lstatSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import type { Mount } from '../../core/ports/sandbox.ts';

export function realPathOf(path: string): string | undefined {
  try {
    // Most paths that are tried do not exist, and a throw is slow.
    return existsSync(path) ? realpathSync.native(path) : undefined;
  } catch {
    return undefined;
  }
}

/** Quick, since each mount is compared with every other. Both paths are absolute and normalized. */
const isWithin = (folder: string, path: string): boolean => folder === '/' || `${path}/`.startsWith(`${folder}/`);

type Found = Mount & { real: string };

const depthOf = ({ path }: Mount): number => path.split('/').length;

/** The mount that decides what is at that path. */
const governing = (mounts: Found[], path: string): Found | undefined =>
  mounts.findLast((one) => isWithin(one.path, path));

/** A hidden path could also be reached through a mount of a folder above it, under whatever name that has. */
function aliasesOf(hidden: Found, mounts: Found[]): Found[] {
  return mounts
    .filter(({ access, real }) => access !== 'hidden' && real !== hidden.real && isWithin(real, hidden.real))
    .map(({ path, real }) => ({ ...hidden, path: join(path, relative(real, hidden.real)) }));
}

/** bubblewrap cannot mount through a symlink, so a path that has one inside another mount goes by its real name. */
function placed(mount: Found, earlier: Found[]): Found {
  const above = governing(earlier, mount.path);
  if (!above || above.access === 'hidden' || above.path === mount.path) return mount;
  const real = mount.from ? realPathOf(mount.path) : mount.real;
  return real && real !== join(above.real, relative(above.path, mount.path)) ? { ...mount, path: real } : mount;
}

const byDepth = (mounts: Found[]): Found[] => mounts.toSorted((one, other) => depthOf(one) - depthOf(other));

/** `emptyFile` stands in for each hidden file. */
export function mountArguments(wanted: Mount[], emptyFile: string): string[] {
  const found = wanted.flatMap((mount) => {
    const real = realPathOf(mount.from ?? mount.path);
    return real ? { ...mount, path: resolve(mount.path), from: mount.from && resolve(mount.from), real } : [];
  });
  // A worker could have made a path in its folder a link to anywhere.
  const leadsOut = ({ path, real, from }: Found): boolean =>
    found.some(
      (one) =>
        one.access === 'write' && one.path !== path && isWithin(one.path, from ?? path) && !isWithin(one.real, real),
    );
  const existing: Found[] = [];
  for (const mount of byDepth(found.filter((one) => !leadsOut(one))))
    existing.push(mount.access === 'hidden' ? mount : placed(mount, byDepth(existing)));
  const shown = existing.flatMap((mount) => (mount.access === 'hidden' ? aliasesOf(mount, existing) : mount));
  const made: Found[] = [];
  return byDepth(shown).flatMap((mount) => {
    const { path, access, real, from } = mount;
    const above = governing(made, path);
    const isShownAlready =
      above?.access === access &&
      (access === 'hidden' || (!from && join(above.real, relative(above.path, path)) === real));
    if (isShownAlready) return [];
    made.push(mount);
    if (access === 'hidden') return statSync(real).isDirectory() ? ['--tmpfs', path] : ['--ro-bind', emptyFile, path];
    // Such as /bin, which leads into /usr.
    if (depthOf(mount) === 2 && lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() && isWithin('/usr', real))
      return ['--symlink', readlinkSync(path), path];
    return [access === 'write' ? '--bind' : '--ro-bind', real, path];
  });
}
