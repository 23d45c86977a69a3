import type * as acp from '@agentclientprotocol/sdk';
import { absolute } from '../../../core/policy/files.ts';
import { type PermissionRequest, pathsToLookUp } from '../../../core/policy/permissions.ts';
import type { Launch } from '../../../core/ports/run.ts';
import { isInside, lookUp } from '../../paths.ts';
import { shellQuote } from '../../shell.ts';

const BRIDGE_TOOL = /^(mcp__bridge__|bridge[_./])?bridge_[a-z]+$/;

/** The runs whose program may keep one shell, and may have moved it out of the worker's folder. */
const moved = new WeakSet<Launch>();

export async function answerPermission(
  launch: Launch,
  call: acp.ToolCallUpdate,
  options: acp.PermissionOption[],
  signal: AbortSignal,
): Promise<acp.RequestPermissionResponse> {
  const request = await requestOf(call, launch);
  const files = await lookUp(pathsToLookUp(launch.tier, request, launch.worker));
  const verdict = await launch.permit({ ...request, files }, signal);
  if (verdict.allow && request.kind === 'command' && /\b(cd|pushd|popd)\b/.test(request.command)) moved.add(launch);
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
  launch: Launch,
): Promise<PermissionRequest> {
  const folder = launch.worker.cwd;
  if (kind === 'execute') {
    const input = (rawInput ?? {}) as { command?: unknown; cwd?: unknown; workdir?: unknown };
    const { command, cwd: given = input.workdir } = input;
    const cwd = typeof given === 'string' ? absolute(folder, given) : moved.has(launch) ? undefined : folder;
    if (Array.isArray(command) && command.every((word) => typeof word === 'string'))
      return { kind: 'command', command: command.map(shellQuote).join(' '), cwd };
    return typeof command === 'string'
      ? { kind: 'command', command, cwd }
      : { kind: 'other', what: title ?? 'a command' };
  }
  const paths = (locations ?? []).map(({ path }) => path);
  const what = [title ?? kind, ...paths, JSON.stringify(rawInput)].filter(Boolean).join(' ');
  const access = kind && { read: 'read', search: 'read', edit: 'edit', delete: 'edit', move: 'edit' }[kind as string];
  if (access === 'read' || access === 'edit') {
    const inside = await Promise.all(paths.map((path) => isInside(folder, path, access === 'edit')));
    return { kind: access, insideFolder: inside.length > 0 && inside.every(Boolean), what, paths };
  }
  return BRIDGE_TOOL.test(title ?? '') ? { kind: 'bridge' } : { kind: 'other', what };
}
