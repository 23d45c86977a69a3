import { type JsonSchema, toJsonSchema } from '@valibot/to-json-schema';
import { ConfigSchema } from '../../core/config/schema.ts';

/** For editors. The rules that tie one key to another are left to bridged itself. */
export const configJsonSchema = (): JsonSchema => ({
  title: 'bridged.yaml',
  ...toJsonSchema(ConfigSchema, { typeMode: 'input', ignoreActions: ['check', 'to_lower_case', 'excludes', 'url'] }),
});
