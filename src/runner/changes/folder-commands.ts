// Runs a tier's `setup` and its check.

import { tierNamed } from '../../core/config/lookup.ts';
import type { Rules } from '../../core/model/records/rules.ts';
import type { Worker } from '../../core/model/records/worker.ts';
import type { CheckResult } from '../../core/model/verification.ts';
import { workerEnv } from '../../core/policy/guard.ts';
import { redact, secretsOf } from '../../core/policy/secrets.ts';
import type { Core } from '../../core/ports/core.ts';
import { messageOf } from '../../core/util/errors.ts';
import type { RunnerDeps } from '../deps.ts';

const SETUP_MS = 15 * 60_000;

export type CommandDeps = Pick<RunnerDeps, 'commands' | 'env' | 'projectFolder'> & {
  core: Pick<Core, 'config' | 'redact'>;
};

/** Where a command runs, and for whom. */
export type CommandSite = Pick<Worker, 'id' | 'agent' | 'cwd' | 'worktree'>;

export const markOf = ({ id }: Pick<Worker, 'id'>): string => `chore-${id}`;

/** The command gets the worker's environment, but neither of the worker's tokens. One that cannot run has failed. */
async function runAt(
  deps: CommandDeps,
  site: CommandSite,
  rules: Rules,
  command: string[],
  ms: number,
  signal?: AbortSignal,
): Promise<CheckResult> {
  const { core, commands } = deps;
  // The rules lack the secrets of the tier's `env`, so those come from the config.
  const asked = {
    ...rules,
    agent: site.agent ?? 'custom',
    env: { ...tierNamed(core.config, rules.name)?.env, ...rules.env },
  };
  const secrets = secretsOf(core.config, deps.env, [rules]);
  try {
    const env = {
      ...workerEnv(core.config, asked, deps.env),
      BRIDGE_PROJECT: site.worktree?.origin ?? deps.projectFolder,
    };
    const redactAll = (text: string): string => secrets.reduce(redact, core.redact(text));
    await commands.endAll(markOf(site));
    return {
      command,
      ...(await commands.run({ argv: command, cwd: site.cwd, env, ms, mark: markOf(site), signal, redact: redactAll })),
    };
  } catch (error) {
    return { command, passed: false, ended: `could not be run: ${messageOf(error)}`, output: '' };
  }
}

export const runSetup = async (
  deps: CommandDeps,
  site: CommandSite,
  rules: Rules,
  signal?: AbortSignal,
): Promise<CheckResult | undefined> => rules.setup && runAt(deps, site, rules, rules.setup, SETUP_MS, signal);

export const runCheck = async (
  deps: CommandDeps,
  site: CommandSite,
  rules: Rules,
  signal?: AbortSignal,
): Promise<CheckResult | undefined> =>
  rules.verify && runAt(deps, site, rules, rules.verify.command, rules.verify.timeout, signal);
