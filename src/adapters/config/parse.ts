import * as v from 'valibot';
import { brokenRules } from '../../core/config/rules.ts';
import { type Config, type SettingsSchema, settingsSchema } from '../../core/config/schema.ts';
import { AGENTS, byAgent } from '../agents/index.ts';

const agents = byAgent(({ api, headlessOnly, needsCommand, variables }) => ({
  api,
  headlessOnly,
  needsCommand,
  variables,
}));

const pathItem = (key: string): v.UnknownPathItem => ({
  type: 'unknown',
  origin: 'value',
  input: undefined,
  key,
  value: undefined,
});

export const Settings: SettingsSchema = settingsSchema(AGENTS.map(({ name }) => name));

export const ConfigSchema = v.pipe(
  Settings,
  v.transform((settings): Config => ({ ...settings, agents })),
  v.rawCheck(({ dataset, addIssue }) => {
    if (!dataset.typed) return;
    for (const {
      path: [first, ...rest],
      message,
    } of brokenRules(dataset.value))
      addIssue({ message, path: [pathItem(first), ...rest.map(pathItem)] });
  }),
);

export const parseConfig = (input: v.InferInput<SettingsSchema>): Config => v.parse(ConfigSchema, input);
