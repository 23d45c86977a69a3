// Runs a tier's `setup` in a new worktree or, with `setup_inputs`, copies in what an earlier run made.

import { join, relative } from 'node:path';
import type { Rules } from '../../core/model/records/rules.ts';
import type { Worktree } from '../../core/model/records/worker.ts';
import type { CheckResult } from '../../core/model/verification.ts';
import { messageOf } from '../../core/util/errors.ts';
import { sha256 } from '../../core/util/hashing.ts';
import { someOf } from '../../core/util/text.ts';
import { type CommandDeps, type CommandSite, markOf, runAt } from '../changes/folder-commands.ts';
import type { RunnerDeps } from '../deps.ts';
import { cacheOf } from '../sandbox/box.ts';
import { keep, type RunTool, restore } from './kept.ts';
import { compareWith, listFiles } from './made-files.ts';

const SETUP_MS = 15 * 60_000;

export type SetupDeps = CommandDeps & Pick<RunnerDeps, 'setupsDir'>;

type SetupSite = CommandSite & { worktree: Worktree };

/** `reuse` says what came of `setup_inputs`. */
export type SetupResult = CheckResult & { reuse?: string };

const toolsOf =
  ({ commands }: SetupDeps, site: SetupSite, signal?: AbortSignal): RunTool =>
  async (argv, alsoExits = 0) => {
    const env = { PATH: '/usr/bin:/bin', LC_ALL: 'C' };
    const { exit_code, ended, output } = await commands.run({
      argv,
      cwd: '/',
      env,
      ms: SETUP_MS,
      mark: markOf(site),
      signal,
    });
    if (exit_code !== 0 && exit_code !== alsoExits) throw new Error(`${argv[0]} ${ended}. ${output}`);
    return output;
  };

/** Stands for all that the set-up's result depends on. There is none if no file matches, as after a typo. */
async function keyOf(deps: SetupDeps, { cwd, worktree }: SetupSite, rules: Rules): Promise<string | undefined> {
  const inputs = await deps.git().filesMatching(worktree.origin, worktree.base, rules.setup_inputs ?? []);
  const passed = ['PATH', ...rules.pass_env].map((name) => [name, deps.env[name]]);
  const { setup, env, sandbox, deny_read } = rules;
  const place = [worktree.origin, relative(worktree.path, cwd)];
  return inputs.length > 0
    ? sha256(JSON.stringify([setup, inputs, env, passed, sandbox, deny_read, place]))
    : undefined;
}

export async function setUp(
  deps: SetupDeps,
  site: SetupSite,
  rules: Rules,
  signal?: AbortSignal,
): Promise<SetupResult | undefined> {
  const command = rules.setup;
  if (!command) return undefined;
  const run = (): Promise<CheckResult> => runAt(deps, site, rules, 'setup', command, SETUP_MS, signal);
  if (!rules.setup_inputs) return run();
  const key = await keyOf(deps, site, rules);
  if (!key) return { ...(await run()), reuse: 'It was not kept, since setup_inputs matches no file of the base.' };

  const [tools, copy] = [toolsOf(deps, site, signal), join(deps.setupsDir, key)];
  const folders = { worktree: site.worktree.path, cache: cacheOf(deps, site) };
  if (await restore(tools, folders, copy))
    return { command, passed: true, ended: 'was reused', output: '', reuse: 'What an earlier run made was reused.' };
  // Files that a worker may have written must not decide what other workers get.
  if (site.isUntrusted) return run();

  const before = await listFiles(folders.worktree).catch(() => undefined);
  const result = await run();
  if (!result.passed || !before) return result;
  try {
    const { made, changed } = await compareWith(folders.worktree, before);
    if (changed.length > 0) throw new Error(`it changed ${someOf(changed)}`);
    await keep(tools, folders, made, copy);
    return { ...result, reuse: 'What it made was kept for later tasks.' };
  } catch (error) {
    return { ...result, reuse: `It was not kept, since ${messageOf(error)}.` };
  }
}
