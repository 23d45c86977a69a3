import type * as acp from '@agentclientprotocol/sdk';
import type { PermissionRequest } from '../../../core/policy/permissions.ts';
import type { Launch } from '../../../core/ports/run.ts';
import { isInside } from '../../paths.ts';
import { shellQuote } from '../../shell.ts';

const BRIDGE_TOOL = /^(mcp__bridge__|bridge[_./])?bridge_[a-z]+$/;

export async function answerPermission(
  launch: Launch,
  call: acp.ToolCallUpdate,
  options: acp.PermissionOption[],
  signal: AbortSignal,
): Promise<acp.RequestPermissionResponse> {
  const verdict = await launch.permit(await requestOf(call, launch.worker.cwd), signal);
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
    if (Array.isArray(command) && command.every((word) => typeof word === 'string'))
      return { kind: 'command', command: command.map(shellQuote).join(' ') };
    return typeof command === 'string' ? { kind: 'command', command } : { kind: 'other', what: title ?? 'a command' };
  }
  const paths = (locations ?? []).map(({ path }) => path);
  const what = [title ?? kind, ...paths, JSON.stringify(rawInput)].filter(Boolean).join(' ');
  const access = kind && { read: 'read', search: 'read', edit: 'edit', delete: 'edit', move: 'edit' }[kind as string];
  if (access === 'read' || access === 'edit') {
    const inside = await Promise.all(paths.map((path) => isInside(cwd, path, access === 'edit')));
    return { kind: access, insideFolder: inside.length > 0 && inside.every(Boolean), what };
  }
  return BRIDGE_TOOL.test(title ?? '') ? { kind: 'bridge' } : { kind: 'other', what };
}
