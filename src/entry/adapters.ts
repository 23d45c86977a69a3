import { dirname, join } from 'node:path';
import { AGENTS } from '../adapters/agents/index.ts';
import { citedFiles } from '../adapters/cited-files.ts';
import { systemClock } from '../adapters/clock.ts';
import { childCommands } from '../adapters/commands.ts';
import { type Project, pathIn, stateDirOf, usualStateDir } from '../adapters/config/directories.ts';
import { knownOwnerToken } from '../adapters/config/state.ts';
import { gitFor } from '../adapters/git/index.ts';
import { attachedHost } from '../adapters/hosts/attached.ts';
import { headlessHost } from '../adapters/hosts/headless/host.ts';
import { findSocket, herdrClient } from '../adapters/hosts/herdr/client.ts';
import { herdrTerminal } from '../adapters/hosts/herdr/terminal.ts';
import { terminalHost } from '../adapters/hosts/terminal/host.ts';
import { tmuxTerminal } from '../adapters/hosts/tmux/terminal.ts';
import { realPathOnceMade } from '../adapters/paths.ts';
import { hasPrice } from '../adapters/proxy/prices.ts';
import { bubblewrap } from '../adapters/sandbox/bubblewrap.ts';
import { socketPathOf } from '../adapters/socket/path.ts';
import type { Machine } from '../cli/wiring.ts';
import { sandboxOf } from '../core/config/lookup.ts';
import type { Config } from '../core/config/schema.ts';
import { rulesOf } from '../core/policy/rules.ts';
import { withoutSecrets } from '../core/policy/secrets.ts';
import { admit, probe } from '../runner/admission.ts';
import { checkBase, commitOfBase, resolveBase, scratchOf } from '../runner/changes/base.ts';
import { runAt } from '../runner/changes/folder-commands.ts';
import type { RunnerDeps } from '../runner/deps.ts';
import { removeBoxFolders } from '../runner/sandbox/box.ts';
import { entryCommand, entryPath } from './entry-command.ts';
import { migrateConfiguredStore, storeRisks } from './store.ts';

const TRIAL_MS = 15_000;

export async function loadAgents(builtinEntry: string): Promise<RunnerDeps['agents']> {
  const builtinCommand = entryCommand(builtinEntry);
  const loading = AGENTS.map(async ({ name, tested, loadAgent }) => [
    name,
    { ...(await loadAgent(builtinCommand)), tested },
  ]);
  return Object.fromEntries(await Promise.all(loading));
}

/** What a runner works with on this machine. `giveUp` ends the calls to hosts that are under way. */
export function adaptersFor(
  config: Config,
  project: Project,
  owner: string,
  clock = systemClock,
  giveUp = new AbortController().signal,
): Pick<
  RunnerDeps,
  | 'hosts'
  | 'git'
  | 'commands'
  | 'sandbox'
  | 'readCitedFile'
  | 'hasPrice'
  | 'workersDir'
  | 'worktreesDir'
  | 'setupsDir'
  | 'conversationsDir'
> {
  const tmuxSocket = config.tmux.socket && pathIn(project, config.tmux.socket);
  const herdr = herdrClient(
    config.herdr.socket ? pathIn(project, config.herdr.socket) : findSocket(project.env),
    giveUp,
  );
  const stateDir = stateDirOf(project, config);
  // git names a worktree by its real path, and agents look up what they trust by theirs.
  const realDir = (name: string): string => realPathOnceMade(join(stateDir, name));
  const usualTmuxFolder = join(project.env.TMUX_TMPDIR || '/tmp', `tmux-${process.getuid?.()}`);
  const secrets = [
    dirname(usualStateDir(project)),
    socketPathOf(project, config),
    tmuxSocket ?? usualTmuxFolder,
    herdr.socket,
  ];
  const sandbox = bubblewrap(project, stateDir, secrets);
  return {
    sandbox,
    readCitedFile: citedFiles(project, [stateDir, ...secrets]),
    hosts: {
      herdr: terminalHost(herdrTerminal(herdr, config.worker.placement), config, clock),
      tmux: terminalHost(
        tmuxTerminal(tmuxSocket, () => withoutSecrets(config, project.env), giveUp),
        config,
        clock,
      ),
      headless: headlessHost,
      attached: attachedHost,
    },
    git: gitFor(project, stateDir, owner, sandbox),
    commands: childCommands,
    hasPrice,
    workersDir: realDir('workers'),
    worktreesDir: realDir('worktrees'),
    setupsDir: realDir('setups'),
    conversationsDir: join(stateDir, 'conversations'),
  };
}

export async function machineFor(config: Config, project: Project): Promise<Machine> {
  const agents = await loadAgents(entryPath('builtin'));
  const adapters = { ...adaptersFor(config, project, 'the command line'), agents };
  const env = { ...project.env, BRIDGED_TOKEN: knownOwnerToken(stateDirOf(project, config), project.env) };
  const deps = { ...adapters, core: { config, redact: (text: string) => text }, env, projectFolder: project.folder };
  return {
    agents,
    git: adapters.git(),
    async requireWorktree(tier) {
      const git = adapters.git();
      if ((await resolveBase(git, project.folder, tier.base)) === undefined) await git.inspect(project.folder);
      if (tier.apply) await git.requireMerging(project.folder);
    },
    requireSandbox: () => adapters.sandbox.require(project.folder),
    async runAs(tier, command) {
      const site = { id: crypto.randomUUID(), agent: tier.agent, cwd: project.folder };
      return runAt(deps, site, rulesOf(config, tier), 'check', command, TRIAL_MS).finally(() =>
        removeBoxFolders(deps, site),
      );
    },
    async checkBase(tier, signal) {
      const [git, origin, id] = [adapters.git(signal), project.folder, crypto.randomUUID()];
      const { base } = await commitOfBase(git, origin, await resolveBase(git, origin, tier.base), tier.deny_read);
      const path = join(adapters.worktreesDir, id);
      const scratch = scratchOf({ origin, base, path, sandboxed: sandboxOf(tier) && true, denyRead: tier.deny_read });
      // The user wants to know whether the set-up still works, so nothing is reused.
      const rules = { ...rulesOf(config, tier), setup_inputs: undefined };
      return checkBase(deps, { id, agent: tier.agent }, scratch, rules, signal);
    },
    storeRisks: () => storeRisks(config, project),
    migrate: () => migrateConfiguredStore(config, project),
    probe: (host) => probe(adapters.hosts[host]),
    admit: (tier) => admit(deps, tier, undefined),
  };
}
