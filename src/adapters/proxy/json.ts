// Reads JSON whose shape a server may have got wrong.

import { isJsonObject } from '../../core/util/json.ts';
import type { Json } from './translation.ts';

/** Returns undefined for a text that is not JSON. */
export function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const asObject = (value: unknown): Json => (isJsonObject(value) ? value : {});

export const asText = (value: unknown): string => (typeof value === 'string' ? value : '');

export const objectsIn = (value: unknown): Json[] => [value].flat().filter(isJsonObject);

export const fieldsWhere = <T extends Json>(object: T, keep: (name: string, value: unknown) => boolean): T =>
  Object.fromEntries(Object.entries(object).filter(([name, value]) => keep(name, value))) as T;

export const without = <T extends Json>(object: T, names: readonly string[]): T =>
  fieldsWhere(object, (name) => !names.includes(name));

export const withoutEmpty = (object: Json): Json =>
  fieldsWhere(object, (_, value) => (Array.isArray(value) ? value.length > 0 : (value ?? '') !== ''));
