// `doctor --check`: runs each tier's set-up and check once.
import type { Tier } from '../core/config/schema.ts';
import type { CheckResult } from '../core/model/verification.ts';
import { failureExcerpt } from '../core/views/check-output.ts';
import { type Check, fail, ok, refused, warn } from './doctor-check.ts';
import { remark } from './output.ts';
import type { Machine } from './wiring.ts';

const EXCERPT_CHARS = 1500;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];
/** A shell's exit codes for a program that it cannot run or find. */
const SHELL_FAILURES = [126, 127];
/** What launchers print when they have run no test. */
const NOTHING_RAN = [
  /^(?:npm (?:error|ERR!)|\W{0,2}ERR_PNPM_NO_SCRIPT\W{0,2}) Missing script/m,
  /^(?:error:? (?:Command|Script) .{0,80}not found|Usage Error: Couldn't find)/m,
  /: (?:command )?not found\n\W{0,2}ELIFECYCLE/, // pnpm turns the shell's 127 into 1
  /^error: (?:Failed to spawn|could not find `Cargo\.toml`|no such command)/m,
  /: No module named pytest$|^=* ?no tests ran in |^No test(?:s| files) found/m,
  /^(?:go: (?:cannot find main module|go\.mod file not found)|pattern \S{1,80}: directory prefix)/m,
];

const couldNotRun = ({ exit_code, output }: CheckResult): boolean =>
  exit_code === undefined || SHELL_FAILURES.includes(exit_code) || NOTHING_RAN.some((words) => words.test(output));

const howItEnded = ({ command, ended }: CheckResult): string => `\`${command.join(' ')}\` ${ended}`;

const withOutput = (check: Check, { output }: CheckResult): Check => ({
  ...check,
  output: failureExcerpt(output, EXCERPT_CHARS).trimEnd() || undefined,
});

function judgeSetup(name: string, result: CheckResult): Check {
  if (result.passed) return ok(name, howItEnded(result));
  const remedy = 'Correct `setup`. It gets no file that git ignores, and few variables besides `env` and `pass_env`.';
  return withOutput(fail(name, `${howItEnded(result)}, so no worker can start.`, remedy), result);
}

function judgeCheck(name: string, result: CheckResult): Check {
  if (result.passed) return ok(name, howItEnded(result));
  const remedy = result.ended.startsWith('timed out')
    ? 'Turn off any watch mode, or raise `verify.timeout`.'
    : 'Correct `verify.command`, or have `setup` install what it needs.';
  const verdict = couldNotRun(result)
    ? fail(name, `${howItEnded(result)}, so it cannot judge a change.`, remedy)
    : warn(
        name,
        `${howItEnded(result)}: it runs, and fails today.`,
        'A task must mend that to pass. If it passes in your folder, have `setup` make what git ignores.',
      );
  return withOutput(verdict, result);
}

async function checkTier(machine: Machine, tier: Tier, signal: AbortSignal): Promise<Check[]> {
  const [setupName, checkName] = [`${tier.name}: setup`, `${tier.name}: check`];
  const hasWorktree = tier.isolation === 'worktree';
  if (!tier.verify && !(hasWorktree && tier.setup)) return [ok(checkName, 'it has none to run')];
  if (!hasWorktree)
    return [warn(checkName, 'It was not run, since this tier runs it in your own folder.', 'Run it there yourself.')];
  remark(`Running the commands of ${tier.name} in a scratch worktree…`);
  try {
    const { setup, check } = await machine.checkBase(tier, signal);
    return [setup && judgeSetup(setupName, setup), check && judgeCheck(checkName, check)].flatMap((one) => one ?? []);
  } catch (error) {
    return [refused(checkName, error, 'Run `git status`, and mend what it reports.')];
  }
}

export async function checkCommands(machine: Machine, tiers: Tier[]): Promise<Check[]> {
  const stopped = new AbortController();
  const stop = (): void => stopped.abort(new Error('The check was stopped.'));
  // The listeners stay during the clean-up, so that a second Ctrl+C leaves no worktree either.
  for (const signal of SIGNALS) process.on(signal, stop);
  try {
    const checks: Check[] = [];
    for (const tier of tiers) {
      checks.push(...(await checkTier(machine, tier, stopped.signal)));
      stopped.signal.throwIfAborted();
    }
    return checks;
  } finally {
    for (const signal of SIGNALS) process.off(signal, stop);
  }
}
