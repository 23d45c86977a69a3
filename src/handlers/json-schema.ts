import { type JsonSchema, toJsonSchema } from '@valibot/to-json-schema';
import type * as v from 'valibot';
import { jsonObject } from '../core/util/json.ts';

/** On Workers the app is made anew for each request. */
const converted = new WeakMap<v.GenericSchema, JsonSchema>();

export function jsonSchemaOf(schema: v.GenericSchema): JsonSchema {
  if (!converted.has(schema)) {
    const { $schema: _, ...json } = toJsonSchema(schema, {
      target: 'draft-2020-12',
      overrideSchema: ({ valibotSchema }) => (valibotSchema === jsonObject ? { type: 'object' } : undefined),
    });
    converted.set(schema, json);
  }
  return converted.get(schema) as JsonSchema;
}
