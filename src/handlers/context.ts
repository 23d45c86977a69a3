import type { Context } from 'hono';
import type { Call } from '../core/operations/operation.ts';
import type { Caller } from '../core/policy/access.ts';
import type { Core } from '../core/ports/core.ts';
import { BridgeError, type Problem, problemOf } from '../core/util/errors.ts';
import { baseUrlOf } from './access.ts';

export interface AppEnv {
  Variables: { core: Core; caller: Caller };
}

export const callOf = (c: Context<AppEnv>): Call => ({
  core: c.var.core,
  caller: c.var.caller,
  signal: c.req.raw.signal,
  skipMarkRead: c.var.caller.role === 'owner' && c.var.caller.onPage,
  baseUrl: () => baseUrlOf(c, c.var.core.config),
});

/** What a caller is told of an error. A bug's details go to the log instead. */
export function reportable(core: Core, error: unknown): Problem {
  if (error instanceof BridgeError) return problemOf(error);
  core.log.error({ err: error }, 'unexpected error');
  return { code: 'internal', message: 'bridged failed unexpectedly. Its log has the cause.' };
}
