import { tierNamed } from '../config/lookup.ts';
import type { Config, Tier } from '../config/schema.ts';
import type { Rules } from '../model/records/rules.ts';
import type { Worker } from '../model/records/worker.ts';
import type { TransitionContext } from '../model/task.ts';
import type { WorkerWithTask } from '../model/worker.ts';
import { withWorker } from '../model/worker.ts';
import { limitsOf, within } from './limits.ts';
import { withoutSecrets } from './secrets.ts';

/** Copies the rules out of a tier. They are stored, so an `env` entry that looks secret is left out. */
export function rulesOf(config: Config, tier: Tier): Rules {
  const { name, permissions, allow_commands, reply, max_turns, isolation, setup, verify, pass_env, token_env } = tier;
  const env = setup || verify ? (withoutSecrets(config, tier.env) as Rules['env']) : {};
  return {
    name,
    permissions,
    allow_commands,
    reply,
    max_turns,
    isolation,
    setup,
    setup_inputs: tier.setup_inputs,
    verify,
    env,
    pass_env,
    token_env,
    budget: tier.budget,
    escalate_to: tier.escalate_to,
    requires_citations: tier.requires_citations,
    ...limitsOf(tier),
  };
}

/** The rules for a worker's next task. If its tier has left the config, the worker's last rules still apply. */
export function currentRules(config: Config, worker: Worker): Rules {
  const tier = tierNamed(config, worker.tier);
  if (!tier) return worker.rules;
  const rules = rulesOf(config, tier);
  // A delegation's worker was made with the limits of the tasks above it.
  return worker.job ? { ...rules, ...within(worker.rules, rules) } : rules;
}

/** For a worker with no task, whose next start should follow the config. */
export const withCurrentRules = (pair: WorkerWithTask, { config }: TransitionContext): WorkerWithTask =>
  withWorker(pair, { rules: currentRules(config, pair.worker) });
