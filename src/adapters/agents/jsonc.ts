import { createRequire } from 'node:module';
import type * as Jsonc from 'jsonc-parser';
import { lazy } from '../../core/util/lazy.ts';

// jsonc-parser's ES build does not load on Node, and a bundler would choose that build.
export const loadJsonc = lazy((): typeof Jsonc => createRequire(import.meta.url)('jsonc-parser'));

/** Reads JSON that may have comments and trailing commas. Returns nothing if it has a mistake. */
export function parseJsonc(text: string): Record<string, Record<string, unknown> | undefined> | undefined {
  const errors: Jsonc.ParseError[] = [];
  const value = loadJsonc().parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  return errors.length > 0 ? undefined : Object(value);
}
