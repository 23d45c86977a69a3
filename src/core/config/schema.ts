import * as v from 'valibot';
import type { AgentFacts, AgentName } from './agents.ts';
import { DAEMON_KEYS, WORKER_KEYS } from './daemon.ts';
import { described, tierName } from './fields.ts';
import { type TierSettings, tierKeys } from './tier.ts';

export type { AgentName } from './agents.ts';
export { HOST_NAMES, type HostName, NAME, VARIABLE } from './fields.ts';

/** Each key by itself. The rules between keys are in rules.ts. */
export const settingsSchema = (agents: AgentName[]) =>
  v.strictObject({
    ...DAEMON_KEYS,
    ...WORKER_KEYS,
    tiers: described(
      v.optional(v.record(tierName, v.strictObject(tierKeys(agents))), {}),
      'Each entry is a recipe for a worker.',
    ),
  });

export type SettingsSchema = ReturnType<typeof settingsSchema>;

/** Every default is filled in, and every duration is in milliseconds. */
export type Config = v.InferOutput<SettingsSchema> & {
  /** What bridged knows of each agent. No config file sets it. */
  agents: Record<AgentName, AgentFacts>;
};
export type Tier = TierSettings & { name: string };
