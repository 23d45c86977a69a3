import type { MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { Config } from '../core/config.ts';
import { BridgeError, messageOf } from '../core/errors.ts';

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

// Fatal, because replacing bad bytes would change a caller's text without a word.
const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Gives `undefined` for an empty body. */
export async function readJson(request: { arrayBuffer(): Promise<ArrayBuffer> }): Promise<unknown> {
  try {
    const text = utf8.decode(await request.arrayBuffer());
    return text.trim() ? JSON.parse(text) : undefined;
  } catch (error) {
    throw new BridgeError('invalid_request', `The body is not valid JSON: ${messageOf(error)}`);
  }
}

export function checkDepth(value: unknown, most: number): void {
  const isNested = (inner: unknown): inner is object => typeof inner === 'object' && inner !== null;
  let level = [value].filter(isNested);
  for (let depth = 1; level.length > 0; depth++) {
    if (depth > most) throw new BridgeError('invalid_request', `The JSON is nested more than ${most} levels deep.`);
    level = level.flatMap((outer) => Object.values(outer).filter(isNested));
  }
}
