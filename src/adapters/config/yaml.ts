import * as v from 'valibot';
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, type Pair, parseDocument } from 'yaml';
import type { Config } from '../../core/config/schema.ts';
import { messageOf } from '../../core/util/errors.ts';
import { isJsonObject } from '../../core/util/json.ts';
import { nearMiss } from '../near-miss.ts';
import { ConfigSchema } from './parse.ts';

type Path = readonly (string | number)[];
type Complain = (path: Path, message: string) => void;

/** The parts of a valibot schema that say what shape it expects. */
interface Shape {
  type: string;
  wrapped?: Shape;
  entries?: Record<string, Shape>;
  value?: Shape;
  item?: Shape;
  options?: Shape[];
  literal?: unknown;
}

const snakeCase = (key: string): string => key.replace(/-|(?<=[a-z\d])(?=[A-Z])/g, '_').toLowerCase();

/** valibot would drop these from a record silently. */
const RESERVED = ['__proto__', 'constructor', 'prototype'];
const SECRET = /^(api_?|auth_|access_)?(key|token|secret)(_env)?$/;
const BLANK = /^(|~|null)$/i;
const NUMBER = /^\s*-?(\d[\d_]*(\.\d+)?|\.\d+)(e[+-]?\d+)?\s*$/i;
const BOOLEANS: Record<string, boolean> = { true: true, yes: true, on: true, false: false, no: false, off: false };

export function readConfig(text: string, name: string): Config {
  try {
    return readAsWritten(text, name);
  } catch (error) {
    // Text from a web page has no-break spaces, which look like the spaces that YAML wants.
    if (!text.includes('\u00a0')) throw error;
    return readAsWritten(text.replaceAll('\u00a0', ' '), name);
  }
}

function readAsWritten(text: string, name: string): Config {
  const lineCounter = new LineCounter();
  // Every scalar is read as text and the schema says what it means, so `model: 3.10` does not become 3.1.
  const options = { schema: 'failsafe', merge: true, lineCounter, prettyErrors: false, logLevel: 'error' } as const;
  const document = naming(name, () => parseDocument(text.replace(/\r\n?/g, '\n'), options));
  const at = (offset: number): string => `${name}:${lineCounter.linePos(offset).line}`;
  const [syntax] = document.errors;
  if (syntax) throw new Error(`${at(syntax.pos[0])}: ${syntax.message}`);

  const complaints: string[] = [];
  const complain: Complain = (path, message) => {
    complaints.push(`${at(offsetOf(document, path))}: ${path.length ? `${path.join('.')}: ` : ''}${message}`);
  };
  const tree: unknown = naming(name, () => document.toJS());
  const input = conform(tree || {}, ConfigSchema as unknown as Shape, [], complain);
  const parsed = v.safeParse(ConfigSchema, input, { abortPipeEarly: true });
  // A misspelt key or a wrong shape causes the schema's other errors, so only it is reported.
  for (const issue of complaints.length ? [] : (parsed.issues ?? [])) {
    complain(issue.path?.map(({ key }) => key as string) ?? [], issue.message);
  }
  if (complaints.length || !parsed.success) throw new Error(complaints.join('\n'));
  return parsed.output;
}

/** The parser throws on a bad alias and on very deep nesting, and reports no line number then. */
function naming<T>(name: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw new Error(`${name}: ${messageOf(error)}`);
  }
}

/** The sections that have such a key, as in `tiers.<name>.verify`. */
function sectionsWith(key: string, shape: Shape, path: string[] = []): string[] {
  const { entries = {}, value, item, wrapped, options = [] } = shape;
  return [
    ...(Object.hasOwn(entries, key) ? [path.join('.') || 'the top level'] : []),
    ...[wrapped ?? [], item ?? [], options].flat().flatMap((inner) => sectionsWith(key, inner, path)),
    ...(value ? sectionsWith(key, value, [...path, '<name>']) : []),
    ...Object.entries(entries).flatMap(([name, inner]) => sectionsWith(key, inner, [...path, name])),
  ];
}

function unknownKey(key: string, allowed: string[]): string {
  const near = nearMiss(key, allowed);
  if (near) return `unknown key. Did you mean ${near}?`;
  if (SECRET.test(key) && allowed.includes('token_env'))
    return 'unknown key. Keep the secret in an environment variable, and name that in token_env.';
  const sections = sectionsWith(key, ConfigSchema as unknown as Shape);
  const elsewhere = sections.length > 0 ? ` It is a key of ${sections.join(' and of ')}.` : '';
  return `unknown key. The keys here are ${allowed.join(', ')}.${elsewhere}`;
}

/** Converts the tree to the schema's own keys and types. */
function conform(value: unknown, shape: Shape, path: Path, complain: Complain): unknown {
  if (shape.wrapped) {
    const blank = value === null || (typeof value === 'string' && BLANK.test(value));
    return blank ? undefined : conform(value, shape.wrapped, path, complain);
  }
  const asMap = isJsonObject(value) && shape.options?.find((option) => option.entries);
  const { entries, value: each, item } = asMap || shape;
  if (item && Array.isArray(value)) return value.map((one, index) => conform(one, item, [...path, index], complain));
  if (entries || each) {
    if (!isJsonObject(value)) return complain(path, 'expected `key: value` lines');
    const conformed = new Map<string, unknown>();
    for (const [written, inner] of Object.entries(value)) {
      const key = entries ? snakeCase(written) : written;
      const innerShape = entries && Object.hasOwn(entries, key) ? entries[key] : each;
      if (!innerShape) complain([...path, written], unknownKey(key, Object.keys(entries ?? {})));
      else if (RESERVED.includes(key)) complain([...path, written], 'this name is reserved');
      else if (conformed.has(key)) complain([...path, written], `${key} is given twice`);
      else conformed.set(key, conform(inner, innerShape, [...path, key], complain));
    }
    return Object.fromEntries(conformed);
  }
  if (typeof value !== 'string') return value;
  if (shape.type === 'number' && NUMBER.test(value)) return Number(value.replaceAll('_', ''));
  const flag = Object.hasOwn(BOOLEANS, value.toLowerCase()) ? BOOLEANS[value.toLowerCase()] : undefined;
  const takesFlag = [shape, ...(shape.options ?? [])].some(
    ({ type, literal }) => type === 'boolean' || literal === false,
  );
  return flag !== undefined && takesFlag ? flag : value;
}

/** A map's own pairs, and then those that it merges in with `<<`. */
function pairsOf(document: Document, node: unknown): Pair[] {
  if (!isMap(node)) return [];
  const merged = node.items.find(({ key }) => isScalar(key) && key.source === '<<')?.value;
  return [...node.items, ...pairsOf(document, isAlias(merged) ? merged.resolve(document) : merged)];
}

/** Where the deepest part of `path` that the file holds begins. */
function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const step of path) {
    const pair = pairsOf(document, node).find(
      ({ key }) => isScalar(key) && [key.value, snakeCase(String(key.value))].includes(step),
    );
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const mark = pair?.key ?? node;
    if (isNode(mark)) offset = mark.range?.[0] ?? offset;
  }
  return offset;
}
