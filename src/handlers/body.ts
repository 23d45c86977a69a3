import type { MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { Config } from '../core/config.ts';
import { BridgeError, messageOf } from '../core/errors.ts';
import { parseJson } from '../core/json.ts';

export function limitBody({ limits }: Config): MiddlewareHandler {
  return bodyLimit({
    maxSize: limits.request_bytes,
    onError(c) {
      // The rest of the body is never read, so the connection cannot carry another request.
      c.header('Connection', 'close');
      const hint = 'Put long text in a file and name the file, or raise limits.request_bytes.';
      throw new BridgeError('too_large', `The request is over ${limits.request_bytes} bytes.`, hint);
    },
  });
}

/** Gives `undefined` for an empty body. */
export async function readJson(request: { arrayBuffer(): Promise<ArrayBuffer> }): Promise<unknown> {
  try {
    return parseJson(await request.arrayBuffer());
  } catch (error) {
    throw new BridgeError('invalid_request', `The body is not valid JSON: ${messageOf(error)}`);
  }
}
