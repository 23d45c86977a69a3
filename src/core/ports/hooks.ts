import type { Note } from '../model/records/activity.ts';
import type { TurnEnd } from '../model/turns.ts';
import type { PermissionRequest } from '../policy/permissions.ts';

/** With `canLookUp`, the hook's script may be answered `{lookUp: paths}`. It then sends the event again, with `files`. */
export type HookEvent = { conversation?: string; canLookUp?: boolean } & (
  | { kind: 'prompt'; turnId?: string; prompt: string }
  | ({ kind: 'turn_ended' } & TurnEnd)
  | { kind: 'permission'; request: PermissionRequest }
  | { kind: 'output'; turnId?: string; text: string; goesOn: boolean }
  /** The agent may run the tool without asking, so `request` is checked against the denials. */
  | { kind: 'tool'; turnId?: string; note: Note; request?: PermissionRequest }
  /** With `takesNews`, the answer may be `news`, as for `tool_ended`. */
  | { kind: 'model_call'; takesNews?: true }
  | { kind: 'tool_ended' }
  | { kind: 'other' }
);

export type HookAnswer =
  | { kind: 'none' }
  /** The permission has not been decided yet, so the hook must ask again. */
  | { kind: 'pending' }
  | { kind: 'halt' }
  | { kind: 'context'; text: string }
  /** Text for the model's next call, in the middle of a turn. */
  | { kind: 'news'; text: string }
  | { kind: 'block'; reason: string }
  | { kind: 'permission'; allow: boolean; reason?: string };

/** Translates one agent's hook payloads. It runs in the handlers, so it keeps to web-standard APIs. */
export interface HookDialect {
  read(payload: unknown): HookEvent;
  write(answer: HookAnswer): object;
  /** Whether this text would reach the model unchanged inside a hook's answer. */
  carries(text: string): boolean;
}
