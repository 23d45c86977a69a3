import * as v from 'valibot';
import { BridgeError } from './errors.ts';

/** A tool's own input is held to the configured depth, where the refusal can be a tool error. This protects the SDK and the hooks. */
export const ENVELOPE_DEPTH = 1024;

// Fatal, because replacing bad bytes would change a caller's text silently.
const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Returns `undefined` for nothing but white space. */
export function parseJson(bytes: ArrayBuffer | Uint8Array): unknown {
  const text = utf8.decode(bytes);
  return text.trim() ? JSON.parse(text) : undefined;
}

export const isJsonObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** valibot's own object schemas copy their input, and drop keys such as `constructor` on the way. */
export const jsonObject = v.custom<Record<string, unknown>>(isJsonObject, 'must be a JSON object');

/** The same text for the same value, whatever the order of its keys. */
export const canonicalJson = (value: unknown): string | undefined =>
  JSON.stringify(value, (_, inner) =>
    isJsonObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner,
  );

export function checkDepth(value: unknown, most: number): void {
  const isNested = (inner: unknown): inner is object => typeof inner === 'object' && inner !== null;
  let level = [value].filter(isNested);
  for (let depth = 1; level.length > 0; depth++) {
    if (depth > most) throw new BridgeError('invalid_request', `The JSON is nested more than ${most} levels deep.`);
    level = level.flatMap((outer) => Object.values(outer).filter(isNested));
  }
}
