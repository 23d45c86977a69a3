import type { Context, MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';

/**
 * Hono's own limit opens every body as a stream. That costs a copy, and on Node a stream that is left unread blocks its
 * connection. So it gets only the bodies of unknown length.
 */
export function limitBodyTo(maxSize: number, onError: (c: Context) => Response): MiddlewareHandler {
  const limitStream = bodyLimit({ maxSize, onError });
  return async (c, next) => {
    const length = c.req.header('transfer-encoding') ? undefined : c.req.header('content-length');
    if (!length) return limitStream(c, next);
    return Number(length) > maxSize ? onError(c) : next();
  };
}
