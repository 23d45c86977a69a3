import type { Rules } from '../model/records/rules.ts';
import { isSafeUse, pathUses } from './commands.ts';
import { deniedEntry, deniedPaths, type NamedPath, pathsNamedIn, rootsOf, type WorkerFolders } from './denials.ts';
import { absolute, type FileFacts, MAX_PATH_CHARS, normalize } from './files.ts';
import { contentsOf } from './shell.ts';

/** `files` says what is at the paths that `pathsToLookUp` names. Without it, whatever depends on a file asks. */
export type PermissionRequest = { files?: FileFacts } & (
  | { kind: 'bridge' }
  | { kind: 'read' | 'edit'; insideFolder: boolean; what: string; paths?: string[] }
  /** `cwd` is where the command starts, if that is known. */
  | { kind: 'command'; command: string; cwd?: string }
  | { kind: 'other'; what: string }
);

export type Verdict = { allow: true } | { allow: false; reason: string };
type Denial = Verdict & { allow: false };

type Permissions = Pick<Rules, 'name' | 'permissions' | 'allow_commands' | 'deny_commands' | 'deny_read'>;

/** Any further paths are judged by their names alone. */
const MAX_LOOK_UPS = 1000;

export const denial = (reason: string): Denial => ({
  allow: false,
  reason: `Denied by bridged: ${reason}. Do without it, or say in your reply what you need.`,
});

const ALLOW: Verdict = { allow: true };

export const hasDenials = ({ deny_commands, deny_read }: Permissions): boolean =>
  Boolean(deny_commands?.length || deny_read?.length);

function pathsNamedBy(request: PermissionRequest, folder: string): NamedPath[] {
  if (request.kind === 'command') return pathsNamedIn(contentsOf(request.command), request.cwd ?? folder);
  const paths = ('paths' in request && request.paths) || [];
  return paths.filter(({ length }) => length <= MAX_PATH_CHARS).map((path) => ({ path: absolute(folder, path) }));
}

/** The absolute paths on which the verdict depends. */
export function pathsToLookUp(tier: Permissions, request: PermissionRequest, { cwd }: WorkerFolders): string[] {
  const mayAsk = request.kind === 'command' && tier.permissions !== 'auto';
  const used = (mayAsk && pathUses(tier.allow_commands, request.command, request.cwd)) || [];
  const named = tier.deny_read?.length ? pathsNamedBy(request, cwd) : [];
  return [...new Set([...used, ...named].map(({ path }) => path))].slice(0, MAX_LOOK_UPS);
}

export function findDenial(tier: Permissions, request: PermissionRequest, worker: WorkerFolders): Denial | undefined {
  if (request.kind === 'command' && tier.deny_commands?.length) {
    const contents = contentsOf(request.command);
    const entry = deniedEntry(tier.deny_commands, contents);
    if (entry) return denial(`deny_commands forbids \`${entry.join(' ')}\``);
    if (!contents.isWhole && tier.permissions === 'auto')
      return denial('the command cannot be parsed, so it cannot be checked against deny_commands');
  }
  if (!tier.deny_read?.length) return undefined;
  const isDenied = deniedPaths(tier.deny_read, rootsOf(worker));
  const found = pathsNamedBy(request, worker.cwd).find(({ path, mayBeText }) => {
    const { leadsTo = [], kind } = request.files?.[path] ?? {};
    return (kind || !mayBeText) && [path, ...leadsTo].some(isDenied);
  });
  return found && denial(`deny_read covers ${normalize(found.path)}`);
}

/** Returns the tier's verdict, or nothing if the owner must be asked. */
export function decidePermission(
  tier: Permissions,
  request: PermissionRequest,
  worker: WorkerFolders,
): Verdict | undefined {
  const denied = findDenial(tier, request, worker);
  if (denied) return denied;
  if (request.kind === 'bridge' || tier.permissions === 'auto') return ALLOW;
  if (request.kind === 'other') return undefined;
  if (request.kind === 'command') {
    const uses = pathUses(tier.allow_commands, request.command, request.cwd);
    const { files = {} } = request;
    const hidesFiles = Boolean(tier.deny_read?.length);
    const isDenied = deniedPaths(tier.deny_read ?? [], rootsOf(worker));
    // `findDenial` follows only so many folders, so each path that is really used is checked again.
    const isSafe = uses?.every(
      (use) => isSafeUse(use, worker.cwd, files, hidesFiles) && !files[use.path]?.leadsTo.some(isDenied),
    );
    return isSafe ? ALLOW : undefined;
  }
  if (request.kind === 'edit' && tier.permissions === 'read_only') return denial(`tier "${tier.name}" is read-only`);
  return request.insideFolder && (request.kind === 'read' || tier.permissions === 'edits') ? ALLOW : undefined;
}

/** What the owner is asked. */
export function describeRequest(request: PermissionRequest): string {
  if (request.kind === 'command') return `Run: ${request.command}`;
  return request.kind === 'bridge'
    ? 'Use bridged'
    : `${{ read: 'Read', edit: 'Edit', other: 'Use' }[request.kind]}: ${request.what}`;
}
