// Source text for the scripts that agents run as hooks. They run outside the daemon, and can import nothing of it.

import type { HookDialect } from '../../core/ports/hooks.ts';
import { PROTECTED } from '../paths.ts';

/** The longest that a timer can wait, in seconds. */
export const PERMISSION_TIMEOUT_S = 2_000_000;

const UNREACHED = 'Denied, because bridged could not be reached. Try again shortly.';

/**
 * Defines `tell(payload)`, which tries once, and `ask(payload)` for a permission. That asks until it is answered, through
 * a restart of the daemon too, and denies if the daemon was never there.
 */
export const clientSource = (agent: string, dialect: HookDialect): string => `
import { setTimeout as sleep } from 'node:timers/promises';
const { BRIDGE_URL, BRIDGE_TOKEN } = process.env;
const post = (payload) =>
  fetch(BRIDGE_URL + '/hooks/${agent}', { method: 'POST', headers: { authorization: 'Bearer ' + BRIDGE_TOKEN }, body: JSON.stringify(payload) })
    .then(async (response) => ({ status: response.status, body: await response.json() }))
    .catch((error) => ({ refused: /refused/i.test(error.cause?.code ?? error.code) }));
const tell = (payload) => post(payload).then((reply) => (reply.status === 200 ? reply.body : {}));
async function ask(payload) {
  for (let refusalsLeft = 20; refusalsLeft > 0; await sleep(250)) {
    const reply = await post(payload);
    if (reply.status >= 400 && reply.status < 429) break;
    refusalsLeft = reply.refused ? refusalsLeft - 1 : Infinity;
    if (reply.status === 200 && !reply.body.pending) return reply.body;
  }
  return ${JSON.stringify(dialect.write({ kind: 'permission', allow: false, reason: UNREACHED }))};
}
`;

/** Defines `isInside`, by the rule of the daemon's own, and `patchedBy(patch)`, the files of an `apply_patch` text. */
export const pathsSource = (folder: string): string => String.raw`
import { lstatSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';
const FOLDER = ${JSON.stringify(folder)};
const PROTECTED = ${JSON.stringify([...PROTECTED])};
function realTarget(path) {
  if (lstatSync(path, { throwIfNoEntry: false }) || basename(path) === '..') return realpathSync.native(path);
  return join(realTarget(dirname(path)), basename(path));
}
function isInside(path, editing, folder = FOLDER) {
  try {
    // Agents drop a ".." before they follow links, and the system after.
    return [path, join(path)].every((form) => {
      const parts = relative(folder, realTarget(form)).split(sep);
      return parts[0] !== '..' && !(editing && parts.some((part) => PROTECTED.includes(part.toLowerCase())));
    });
  } catch {
    return false;
  }
}
const absolute = (path, from = FOLDER) => (isAbsolute(path) ? path : from + sep + path);
const patchedBy = (patch) =>
  [...patch.matchAll(/^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):([^\n]*)/gm)].map(([, path]) => path.trim());
`;
