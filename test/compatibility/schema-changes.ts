// Lists the ways in which a JSON Schema has changed that would break a program written against the old one.
import fc from 'fast-check';

const isTighter = { minimum: 1, minLength: 1, minItems: 1, maximum: -1, maxLength: -1, maxItems: -1 };

function inputBreaks(old, now) {
  const added = (now.required ?? []).filter((name) => !old.required?.includes(name));
  const allowed = (schema) => schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
  const lost = allowed(now) && (allowed(old) ?? ['any other value']).filter((one) => !allowed(now).includes(one));
  const matched = old.pattern ? fc.stringMatching(new RegExp(old.pattern)) : fc.string();
  const mayBeRefused = now.pattern && now.pattern !== old.pattern;
  return [
    added.length > 0 && `now requires ${added}`,
    lost?.length > 0 && `no longer takes ${lost}`,
    mayBeRefused &&
      !fc.sample(matched, { seed: 1, numRuns: 500 }).every((text) => new RegExp(now.pattern).test(text)) &&
      'has a narrower pattern',
    old.default !== undefined && JSON.stringify(old.default) !== JSON.stringify(now.default) && 'has another default',
    ...Object.entries(isTighter).map(
      ([bound, sign]) =>
        bound in now && (!(bound in old) || sign * (now[bound] - old[bound]) > 0) && `has a tighter ${bound}`,
    ),
  ];
}

/** An answer's lists of codes and states may grow. */
function outputBreaks(old, now) {
  const optional = (old.required ?? []).filter((name) => !now.required?.includes(name));
  const lost = now.enum && old.enum?.filter((one) => !now.enum.includes(one));
  return [optional.length > 0 && `may now lack ${optional}`, lost?.length > 0 && `no longer has ${lost}`];
}

/** `direction` is `input` for what a program sends, and `output` for what it reads. */
export function breaksOf(direction, old, now, path = '') {
  if (typeof old !== 'object') return [];
  if (!now) return [`${path} has gone`];
  const within = (one, other, step = '') => breaksOf(direction, one, other, path + step);
  if (old.anyOf) return old.anyOf.flatMap((one) => within(one, now));
  if (now.anyOf) return now.anyOf.some((one) => within(old, one).length === 0) ? [] : [`${path} fits no alternative`];
  const own = [
    now.type && old.type && now.type !== old.type && `is now ${now.type}`,
    ...(direction === 'input' ? inputBreaks : outputBreaks)(old, now),
  ];
  return [
    ...own.filter(Boolean).map((problem) => `${path} ${problem}`),
    ...Object.entries(old.properties ?? {}).flatMap(([name, one]) => within(one, now.properties?.[name], `.${name}`)),
    ...['items', 'additionalProperties', 'propertyNames'].flatMap((key) => within(old[key], now[key] ?? {}, '[]')),
  ];
}
