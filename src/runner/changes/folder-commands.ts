// Runs one of a tier's commands, its `setup` or its check, in a worker's folder.

import { tierNamed } from '../../core/config/lookup.ts';
import type { Rules } from '../../core/model/records/rules.ts';
import type { Worker } from '../../core/model/records/worker.ts';
import type { CheckResult } from '../../core/model/verification.ts';
import { workerEnv } from '../../core/policy/guard.ts';
import { redact, secretsOf } from '../../core/policy/secrets.ts';
import type { Command, Commands } from '../../core/ports/commands.ts';
import type { Core } from '../../core/ports/core.ts';
import type { Box, Mount } from '../../core/ports/sandbox.ts';
import { messageOf } from '../../core/util/errors.ts';
import type { RunnerDeps } from '../deps.ts';
import { type BoxDeps, boxFor, cacheOf, gateOf, type Site } from '../sandbox/box.ts';
import { networkEnvOf } from '../sandbox/gates.ts';

export type CommandDeps = Pick<RunnerDeps, 'commands' | 'env' | 'projectFolder' | 'sandbox'> &
  BoxDeps & {
    core: Pick<Core, 'config' | 'redact'>;
  };

export interface CommandSite extends Site {
  /** Its files may hold a worker's changes from the start, so its set-up gets no more of the network than a worker. */
  isUntrusted?: boolean;
  onRefused?(entry: string): void;
}

export const markOf = ({ id }: Pick<Worker, 'id'>): string => `chore-${id}`;

type Stage = 'setup' | 'check';

/** Runs the command in the sandbox of the rules, or as it is if they have none. */
async function runWithin(
  deps: CommandDeps,
  site: CommandSite,
  rules: Rules,
  stage: Stage,
  command: Command,
): ReturnType<Commands['run']> {
  if (!rules.sandbox) return deps.commands.run(command);
  await deps.sandbox.require(site.cwd);
  const box = await boxFor(deps, site, rules.sandbox, rules.deny_read);
  const run = async (more: Partial<Box>): ReturnType<Commands['run']> =>
    deps.commands.run({
      ...command,
      argv: await deps.sandbox.wrap({ ...box, programs: command.argv, ...more }, command.argv, command.env),
    });

  if (stage === 'setup' && !site.isUntrusted) {
    const project: Mount = { path: command.env.BRIDGE_PROJECT as string, access: 'read', denyRead: rules.deny_read };
    return run({ network: 'open', cache: cacheOf(deps, site), mounts: [project, ...box.mounts] });
  }
  const folder = gateOf(deps, site);
  const { onRefused = () => {} } = site;
  const close = await deps.sandbox.open({
    folder,
    hosts: rules.sandbox.hosts,
    services: [],
    env: networkEnvOf(deps, rules.name),
    onRefused,
  });
  return run({ network: { gate: folder } }).finally(close);
}

/** The command gets the worker's environment, but neither of the worker's tokens. One that cannot run has failed. */
export async function runAt(
  deps: CommandDeps,
  site: CommandSite,
  rules: Rules,
  stage: Stage,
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
      ...(await runWithin(deps, site, rules, stage, {
        argv: command,
        cwd: site.cwd,
        env,
        ms,
        mark: markOf(site),
        signal,
        redact: redactAll,
      })),
    };
  } catch (error) {
    return { command, passed: false, ended: `could not be run: ${messageOf(error)}`, output: '' };
  }
}

export const runCheck = async (
  deps: CommandDeps,
  site: CommandSite,
  rules: Rules,
  signal?: AbortSignal,
): Promise<CheckResult | undefined> =>
  rules.verify && runAt(deps, site, rules, 'check', rules.verify.command, rules.verify.timeout, signal);
