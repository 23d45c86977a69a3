import * as v from 'valibot';

/** Under the 60 s after which MCP clients give up. */
export const DEFAULT_WAIT_S = 50;
/** Under the 300 s after which `fetch` gives up. */
const MAX_WAIT_S = 280;

export const id = v.pipe(v.string(), v.nonEmpty('must not be empty'), v.maxLength(200));

export const waitSeconds = (fallback: number) =>
  v.optional(
    v.pipe(v.number(), v.minValue(0), v.maxValue(MAX_WAIT_S), v.description('Seconds to wait for the end.')),
    fallback,
  );

export const isJsonObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** The same text for the same value, whatever the order of its keys. */
export const canonicalJson = (value: unknown): string | undefined =>
  JSON.stringify(value, (_, inner) =>
    isJsonObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner,
  );

/** valibot's own object schemas copy their input, and drop keys such as `constructor` on the way. */
export const jsonObject = v.custom<Record<string, unknown>>(isJsonObject, 'must be a JSON object');
