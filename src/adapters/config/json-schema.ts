import { type JsonSchema, toJsonSchema } from '@valibot/to-json-schema';
import { Settings } from './parse.ts';

/** An editor has no docs/ folder to follow a link into. */
const withoutLinks = (text: string): string => text.replace(/\[([^[\]]+)\]\([^)]+\)/g, '$1');

/** For editors. The rules that tie one key to another are left to bridged itself. */
export const configJsonSchema = (): JsonSchema => ({
  title: 'bridged.yaml',
  ...toJsonSchema(Settings, {
    typeMode: 'input',
    ignoreActions: ['check', 'to_lower_case', 'excludes', 'url'],
    overrideAction: ({ valibotAction, jsonSchema }) =>
      valibotAction.type === 'description'
        ? { ...jsonSchema, description: withoutLinks(jsonSchema.description ?? '') }
        : undefined,
  }),
});
