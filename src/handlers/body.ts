import type { Context, MiddlewareHandler } from 'hono';
import { limitBodyTo } from '../body-limit.ts';
import type { Config } from '../core/config/schema.ts';
import { BridgeError, messageOf } from '../core/util/errors.ts';
import { parseJson } from '../core/util/json.ts';

export function limitBody({ limits }: Config): MiddlewareHandler {
  function onError(c: Context): never {
    // The rest of the body is never read, so the connection cannot carry another request.
    c.header('Connection', 'close');
    const hint = 'Put long text in a file and name the file, or raise limits.request_bytes.';
    throw new BridgeError('too_large', `The request is over ${limits.request_bytes} bytes.`, hint);
  }
  const limit = limitBodyTo(limits.request_bytes, onError);
  // It reads a body of unknown length itself, and throws if the caller hangs up.
  return (c, next) =>
    limit(c, next).catch((error) => {
      throw error instanceof BridgeError ? error : new BridgeError('invalid_request', 'The body was cut short.');
    });
}

/** Returns `undefined` for an empty body. */
export async function readJson(request: { arrayBuffer(): Promise<ArrayBuffer> }): Promise<unknown> {
  try {
    return parseJson(await request.arrayBuffer());
  } catch (error) {
    throw new BridgeError('invalid_request', `The body is not valid JSON: ${messageOf(error)}`);
  }
}
