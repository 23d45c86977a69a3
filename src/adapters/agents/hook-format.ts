// The hook format of Claude Code, which Codex also uses. This file uses only web-standard APIs.

import * as v from 'valibot';
import { absolute } from '../../core/policy/files.ts';
import type { PermissionRequest } from '../../core/policy/permissions.ts';
import type { HookEvent } from '../../core/ports/hooks.ts';
import { jsonObject } from '../../core/util/json.ts';

export const text = v.nullish(v.string());
export const turnId = v.nullish(v.pipe(v.string(), v.maxLength(100)));

/** What a script adds to an event, so that the daemon need not see the worker's files. */
export const FILE_FIELDS = {
  canLookUp: v.optional(v.boolean()),
  files: v.optional(
    v.record(
      v.string(),
      v.object({ leadsTo: v.array(v.string()), kind: v.optional(v.picklist(['file', 'folder', 'other'])) }),
    ),
  ),
};

export const COMMON_FIELDS = {
  ...FILE_FIELDS,
  cwd: text,
  hook_event_name: v.string(),
  // The id goes into argv when the conversation is resumed.
  session_id: v.nullish(v.pipe(v.string(), v.regex(/^\w[\w-]{0,99}$/))),
  prompt: text,
  last_assistant_message: text,
  tool_name: text,
  tool_input: v.nullish(jsonObject),
};

type Common = v.InferOutput<v.ObjectSchema<typeof COMMON_FIELDS, undefined>>;

/** Monitor is Claude Code's tool for a command that keeps running. */
const SHELL_TOOLS = ['Bash', 'Monitor'];

/** Makes those values that are strings into paths, from the folder that the agent is in. */
export const pathsAmong = ({ cwd }: Common, values: unknown[]): string[] =>
  values.filter((value) => typeof value === 'string').map((path) => (cwd ? absolute(cwd, path) : path));

/** What a tool call asks for. `otherwise` is called for any tool but the shell and bridged's own. */
export function readRequest(
  { tool_name, tool_input, cwd, files, canLookUp }: Common,
  otherwise: () => PermissionRequest,
): { request: PermissionRequest; canLookUp?: boolean } {
  if (tool_name?.startsWith('mcp__bridge__')) return { request: { kind: 'bridge' } };
  const command = SHELL_TOOLS.includes(tool_name ?? '') && tool_input?.command;
  const request: PermissionRequest =
    typeof command === 'string' ? { kind: 'command', command, cwd: cwd ?? undefined } : otherwise();
  return { request: { ...request, files }, canLookUp };
}

/** Reads the events that both agents share. */
export function readCommon(payload: Common, id: string | undefined, requestOf: () => PermissionRequest): HookEvent {
  switch (payload.hook_event_name) {
    case 'UserPromptSubmit':
      return {
        kind: 'prompt',
        turnId: id,
        prompt: payload.prompt ?? '',
        conversation: payload.session_id ?? undefined,
      };
    case 'Stop': {
      const lastMessage = payload.last_assistant_message ?? undefined;
      return { kind: 'turn_ended', id, lastMessage, canContinue: true, modelCalls: 1 };
    }
    case 'PermissionRequest':
      return { kind: 'permission', ...readRequest(payload, requestOf) };
    default:
      return { kind: 'other' };
  }
}
