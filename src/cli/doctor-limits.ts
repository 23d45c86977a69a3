// What `doctor` says of a tier's sandbox, allowances and denials.

import type { Project } from '../adapters/config/directories.ts';
import { sandboxOf } from '../core/config/lookup.ts';
import type { Tier } from '../core/config/schema.ts';
import { wildcardEntries } from '../core/policy/commands.ts';
import { someOf } from '../core/util/text.ts';
import { type Check, fail, ok, refused, warn } from './doctor-check.ts';
import type { Machine } from './wiring.ts';

/** Prints those of its arguments that are no program. */
const FIND_MISSING = 'for name; do command -v "$name" >/dev/null || echo "$name"; done';

/** The tier's own mounts and variables are tried only if the config is approved. */
async function checkSandbox(machine: Machine, tier: Tier, isApproved: boolean): Promise<Check> {
  const name = `${tier.name}: sandbox`;
  try {
    await machine.requireSandbox();
  } catch (error) {
    return refused(name, error, 'Set `sandbox: false`.');
  }
  if (!isApproved) return ok(name, 'one can be made');
  // A path may be one that the set-up makes.
  const programs = [tier.setup?.[0], tier.verify?.command[0]].flatMap((one) => (one && !one.includes('/') ? one : []));
  const { passed, ended, output } = await machine.runAs(tier, [
    '/bin/sh',
    '-c',
    FIND_MISSING,
    'sh',
    ...new Set(programs),
  ]);
  if (!passed)
    return {
      ...fail(name, `A command in it ${ended}`, "Correct the tier's `sandbox` or `env`."),
      output: output.trim() || undefined,
    };
  const missing = output.split('\n').filter(Boolean).join(' and ');
  return missing
    ? fail(name, `It has no ${missing}.`, 'Install that, or add the folder of its install to `sandbox.read`.')
    : ok(name, 'a command runs in it');
}

async function checkDenyRead({ git }: Machine, { folder }: Project, tier: Tier): Promise<Check[]> {
  // Outside a repository, nothing is committed.
  const committed = await git.filesMatching(folder, 'HEAD', tier.deny_read ?? []).catch(() => []);
  const files = committed.map(({ path }) => path);
  if (files.length === 0) return [];
  const detail = `It cannot hide what is committed, which git still shows: ${someOf(files)}.`;
  return [warn(`${tier.name}: deny_read`, detail, 'Narrow the globs, or take those files out of the history.')];
}

export async function checkLimits(
  machine: Machine,
  project: Project,
  tier: Tier,
  isApproved: boolean,
): Promise<Check[]> {
  const checks = wildcardEntries(tier.allow_commands).map((entry) =>
    fail(
      `${tier.name}: allow_commands`,
      `\`${entry.join(' ')}\` has a wildcard, which matches only itself.`,
      'An entry allows any words after it. To allow every command, set `permissions: auto`.',
    ),
  );
  if (sandboxOf(tier)) checks.push(await checkSandbox(machine, tier, isApproved));
  else if (tier.permissions === 'auto')
    checks.push(
      warn(
        `${tier.name}: sandbox`,
        'It has none, and asks nothing, so it can do all that you can.',
        'Remove `sandbox: false`, unless bridged runs in a container.',
      ),
    );
  return [...checks, ...(await checkDenyRead(machine, project, tier))];
}
