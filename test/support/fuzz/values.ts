// Arbitrary JSON: valid for a schema, nearly valid, or junk. A text such as `<task>` is filled in when a case is run.
import fc from 'fast-check';
import { isJsonObject } from '../../../src/core/util/json.ts';

const INHERITED = ['__proto__', 'constructor', 'toString', 'toJSON', 'then', 'length'];
const ODD = [
  '',
  ' ',
  '.',
  '..',
  'a/b',
  'a:b?c$',
  '%',
  '%00',
  '\0',
  '\n',
  '\x1b[2J',
  '\ud800',
  '😀',
  '"\\',
  '-1',
  'null',
];

/** What is too large to show in a counterexample, or has no JavaScript value that would be written so. */
const RAW = {
  '<long>': JSON.stringify('long "é😀\n'.repeat(20_000)),
  '<spaces>': JSON.stringify(`<${' '.repeat(200_000)}`),
  '<quotes>': JSON.stringify("''a".repeat(200_000)),
  '<wide>': JSON.stringify(Array(50_000).fill(0)),
  '<deep>': `${'['.repeat(20_000)}${']'.repeat(20_000)}`,
  '<deep object>': `${'{"a":'.repeat(20_000)}1${'}'.repeat(20_000)}`,
  '<infinity>': '1e999',
  '<minus zero>': '-0',
};

export const text = fc.oneof(
  fc.string(),
  fc.string({ unit: 'binary' }),
  fc.constantFrom(...INHERITED, ...ODD, 'é'.repeat(200), 'x'.repeat(201)),
);

export const extreme = fc.constantFrom(...Object.keys(RAW));

export const junk = fc.oneof(
  text,
  extreme,
  fc.constantFrom(null, true, 0, -1, 0.5, 2 ** 31, 2 ** 32, 2 ** 53, 1e21, 1e308, 5e-324, [], {}, [null], [[]]),
  fc.jsonValue({ maxDepth: 2 }),
  fc.dictionary(fc.constantFrom(...INHERITED), fc.jsonValue({ maxDepth: 1 }), { maxKeys: 2 }),
);

export const mostly = (usual, seldom, weight = 5) =>
  fc.oneof({ weight, arbitrary: usual }, { weight: 1, arbitrary: seldom });

function validText({ pattern, minLength = 0, maxLength = Number.POSITIVE_INFINITY }) {
  if (pattern) return fc.stringMatching(new RegExp(pattern.replace(/^\^\/$/, '^/.*')));
  const longest = maxLength < 10_000 ? 'é'.repeat(maxLength) : '<long>';
  return mostly(text, fc.constant(longest)).filter(({ length }) => length >= minLength && length <= maxLength);
}

function validNumber({ type, minimum = -1e21, maximum = 1e21 }) {
  const any = fc.double({ min: minimum, max: maximum, noNaN: true });
  const edges = [minimum, maximum, 1, 7, 2 ** 31, 2 ** 32].filter((one) => one >= minimum && one <= maximum);
  return fc.oneof(fc.constantFrom(...edges), type === 'integer' ? any.map(Math.ceil) : any);
}

/** `known` gives, by a field's name, the values that get a call past its first look-up. */
export function valid(schema, known = {}, name = '') {
  if (Object.hasOwn(known, name) && !schema.properties && !schema.items)
    return mostly(fc.constantFrom(...known[name]), valid(schema));
  if ('const' in schema) return fc.constant(schema.const);
  if (schema.enum) return fc.constantFrom(...schema.enum);
  const options =
    schema.anyOf ?? schema.oneOf ?? (Array.isArray(schema.type) && schema.type.map((type) => ({ ...schema, type })));
  if (options) return fc.oneof(...options.map((option) => valid(option, known, name)));
  switch (schema.type) {
    case 'string':
      return validText(schema);
    case 'number':
    case 'integer':
      return validNumber(schema);
    case 'boolean':
      return fc.boolean();
    case 'array':
      return fc.array(valid(schema.items, known, name), { minLength: schema.minItems, maxLength: 3 });
    case 'object': {
      const { properties, required = [], propertyNames, additionalProperties: each } = schema;
      if (!properties)
        return fc.dictionary(propertyNames ? valid(propertyNames) : text, each ? valid(each, known) : junk, {
          maxKeys: 3,
        });
      const fields = Object.entries(properties).map(([key, inner]) => [key, valid(inner, known, key)]);
      return fc.record(Object.fromEntries(fields), { requiredKeys: required, noNullPrototype: true });
    }
    default:
      return junk;
  }
}

export const edit = fc.record({
  at: fc.nat(),
  how: fc.constantFrom('replace', 'replace', 'drop', 'add'),
  key: text,
  value: junk,
});

const sizeOf = (value) =>
  1 + (typeof value === 'object' && value ? Object.values(value).reduce((sum, inner) => sum + sizeOf(inner), 0) : 0);

/** A copy in which one node, counted from the root, has been replaced, dropped or given another member. */
export function edited(root, { at, how, key, value }) {
  let left = at % sizeOf(root);
  const visit = (node) => {
    if (left-- === 0) {
      if (how === 'add' && Array.isArray(node)) return [[...node, value]];
      if (how === 'add' && isJsonObject(node)) return [{ ...node, [key]: value }];
      return how === 'drop' ? [] : [value];
    }
    if (Array.isArray(node)) return [node.flatMap(visit)];
    if (!isJsonObject(node)) return [node];
    return [
      Object.fromEntries(Object.entries(node).flatMap(([name, inner]) => visit(inner).map((kept) => [name, kept]))),
    ];
  };
  return visit(root)[0] ?? null;
}

/** Half as they are, most of the rest one edit away, and some junk. */
export const orNearly = (values) =>
  fc.oneof(
    { weight: 5, arbitrary: values },
    { weight: 4, arbitrary: fc.tuple(values, edit).map(([value, change]) => edited(value, change)) },
    { weight: 1, arbitrary: junk },
  );

export const jsonOf = (value, names = {}) =>
  JSON.stringify(value).replace(/(?<!\\)"(<[a-z ]+>)"(:?)/g, (whole, name, isKey) =>
    isKey ? whole : name in names ? JSON.stringify(names[name]) : (RAW[name] ?? whole),
  );

export const damage = fc.record({
  at: fc.nat(),
  cut: fc.constantFrom(0, 1, 3, 1e9),
  put: fc.uint8Array({ maxLength: 3 }),
});

export function damaged(whole, harm) {
  const bytes = Buffer.from(whole);
  if (!harm) return bytes;
  const at = harm.at % (bytes.length + 1);
  return Buffer.concat([bytes.subarray(0, at), harm.put, bytes.subarray(at + harm.cut)]);
}

export const seldom = (arbitrary) => mostly(fc.constant(undefined), arbitrary, 9);
