import { lstat, realpath } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';
import type * as acp from '@agentclientprotocol/sdk';
import type { Launch } from '../../core/hosts.ts';
import { decidePermission, type PermissionRequest } from '../../core/permissions.ts';
import { shellQuote } from '../shell.ts';

/** An edit in one of these would run code later, outside any permission check. */
const PROTECTED = new Set(['.git', '.claude', '.mcp.json', 'bridged.yaml', 'bridged.yml']);
const BRIDGE_TOOL = /^(mcp__bridge__|bridge[_./])?bridge_[a-z]+$/;

export async function answerPermission(
  launch: Launch,
  call: acp.ToolCallUpdate,
  options: acp.PermissionOption[],
): Promise<acp.RequestPermissionResponse> {
  const verdict = decidePermission(launch.tier, await requestOf(call, launch.worker.cwd));
  // Never `allow_always`, which would let the next request through unasked.
  const kinds = verdict.allow ? ['allow_once'] : ['reject_once', 'reject_always'];
  const option = kinds.map((kind) => options.find((offered) => offered.kind === kind)).find(Boolean);
  return {
    outcome: option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' },
    _meta: verdict.allow ? undefined : { reason: verdict.reason },
  };
}

async function requestOf(
  { kind, title, rawInput, locations }: acp.ToolCallUpdate,
  cwd: string,
): Promise<PermissionRequest> {
  if (kind === 'execute') {
    const { command } = (rawInput ?? {}) as { command?: unknown };
    if (Array.isArray(command)) return { kind: 'command', command: command.map(String).map(shellQuote).join(' ') };
    return { kind: 'command', command: typeof command === 'string' ? command : '' };
  }
  const access = kind && { read: 'read', search: 'read', edit: 'edit', delete: 'edit', move: 'edit' }[kind as string];
  if (access === 'read' || access === 'edit') {
    const inside = await Promise.all((locations ?? []).map(({ path }) => isInside(cwd, path, access === 'edit')));
    return { kind: access, insideFolder: inside.length > 0 && inside.every(Boolean) };
  }
  return BRIDGE_TOOL.test(title ?? '') ? { kind: 'bridge' } : { kind: 'other', tool: title ?? 'that tool' };
}

async function isInside(folder: string, path: string, editing: boolean): Promise<boolean> {
  const real = await realTarget(isAbsolute(path) ? path : `${folder}${sep}${path}`);
  if (!real) return false;
  const parts = relative(folder, real).split(sep);
  return parts[0] !== '..' && !(editing && parts.some((part) => PROTECTED.has(part.toLowerCase())));
}

/** Where a path leads through symlinks, though its last parts may not exist yet. A dangling link leads nowhere known. */
async function realTarget(path: string): Promise<string | undefined> {
  const real = await realpath(path).catch(() => undefined);
  if (real || dirname(path) === path || (await lstat(path).catch(() => false))) return real;
  const parent = await realTarget(dirname(path));
  return parent && basename(path) !== '..' ? join(parent, basename(path)) : undefined;
}
