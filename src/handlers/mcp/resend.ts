// What the daemon and `bridged mcp` agree on, so that a call can be sent again.
import { sha256 } from '../../core/util/hashing.ts';
import { canonicalJson } from '../../core/util/json.ts';

/** The seconds that a call waits for its task, unless it gives `wait_s`. */
export const WAIT_HEADER = 'bridged-wait';
/** On a call that is sent again: the seconds since it was first sent, which count towards its wait. */
export const WAITED_HEADER = 'bridged-waited';
/** Set in the `_meta` of an answer that came early because the daemon is stopping. */
export const CUT_SHORT = 'bridged/cutShort';

/** The tools that take a `request_id`. */
export const TASK_MAKERS = ['bridge_send', 'bridge_delegate', 'entropic.ask', 'entropic.delegate'];

/**
 * A `request_id` for a call that carries its lead's own id, such as `claudecode/toolUseId`. The input is part of it,
 * because some gateways give every call the same id.
 */
export function requestIdOf(name: string, input: object, meta: object = {}): string | undefined {
  const id = Object.entries(meta).find(([key]) => /(^|\/)(toolUseId|callId)$/.test(key))?.[1];
  return id && typeof id === 'string' ? sha256(`${canonicalJson([id, name, { ...input, wait_s: 0 }])}`) : undefined;
}
