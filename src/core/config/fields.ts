// The kinds of value that a config key can hold.

import * as v from 'valibot';
import { DURATION, toMilliseconds } from '../util/durations.ts';

export const HOST_NAMES = ['herdr', 'tmux', 'headless', 'attached'] as const;
export type HostName = (typeof HOST_NAMES)[number];

/** The name of a worker or a runner. */
export const NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;
export const VARIABLE = /^[A-Za-z_]\w*$/;

export const duration = v.pipe(
  v.union([v.string(), v.number()]),
  v.transform(String),
  v.regex(DURATION, 'expected a duration such as 90s, 15m, 2h or 7d'),
  v.transform((given) => Math.ceil(toMilliseconds(given))),
  v.minValue(1, 'expected a duration above zero'),
  v.maxValue(36_500 * 86_400_000, 'expected a duration under 100 years'),
);
export const withoutNul = v.pipe(v.string(), v.excludes('\0', 'must not hold a NUL character'));
export const text = v.pipe(withoutNul, v.nonEmpty('must not be empty'));
export const count = v.pipe(v.number(), v.safeInteger(), v.minValue(1));
export const variable = v.pipe(v.string(), v.regex(VARIABLE, 'expected the name of an environment variable'));
export const argv = v.pipe(v.array(withoutNul, 'expected a list of words, such as [npm, test]'), v.nonEmpty());
export const hostChoice = v.picklist(['auto', ...HOST_NAMES]);
export const tierName = v.pipe(
  v.string(),
  v.regex(/^[A-Za-z0-9][\w.-]{0,39}$/, "a tier's name has up to 40 letters, digits, dots, dashes or underscores"),
);
export const hostname = v.pipe(
  v.string(),
  v.toLowerCase(),
  v.regex(/^([\w.-]+|\[[\da-f:]+\])$/, 'expected a bare host name, with no scheme, port, path or wildcard'),
);
export const hostAndPort = v.pipe(
  v.string(),
  v.toLowerCase(),
  v.regex(/^([\w.-]+|\[[\da-f:]+\])(:\d+)?$/, 'expected a host or host:port, with no scheme, path or wildcard'),
);

export const withoutLastSlash = v.transform((given: string) => given.trim().replace(/\/+$/, ''));
export const publicUrl = v.pipe(
  v.string(),
  v.regex(/^https?:\/\/[^\s@?#\\]+$/, 'expected a URL with no password or query, such as https://example.com/bridged'),
  v.url('expected a URL such as https://example.com/bridged'),
  withoutLastSlash,
);
export const basePath = v.pipe(
  v.string(),
  v.regex(/^(\/[\w~-][\w.~-]*)*\/?$/, 'expected a path such as /bridged'),
  withoutLastSlash,
);

export const runnerName = v.pipe(
  v.string(),
  v.regex(NAME, "a runner's name has up to 64 letters, digits, dots, dashes or underscores"),
);
// The message never quotes the URL, which may hold a password.
const NO_STORE = 'expected lmdb, memory, or a URL such as redis://127.0.0.1:6379';
export const storageUrl = v.pipe(
  v.string(),
  v.regex(/^(lmdb|memory|rediss?:\/\/[^\s/?#]+(\/\d*)?)$/, NO_STORE),
  v.check((url) => !url.includes(':') || URL.canParse(url), NO_STORE),
);

/**
 * Editors and docs/configuration.md both show the description, which may link to a page in docs/. Where the default
 * depends on something else, the description ends with "Default: …."
 */
export const described = <Schema extends v.GenericSchema>(schema: Schema, description: string): Schema =>
  v.pipe(schema, v.description(description)) as unknown as Schema;

type Section<Entries extends v.ObjectEntries> = v.StrictObjectSchema<Entries, undefined>;

export const section = <Entries extends v.ObjectEntries>(
  description: string,
  entries: Entries,
): v.OptionalSchema<Section<Entries>, v.InferInput<Section<Entries>>> =>
  described(v.optional(v.strictObject(entries), {} as v.InferInput<Section<Entries>>), description);
