import { realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import which from 'which';
import { AGENTS } from '../adapters/agents/index.ts';
import { inMainCheckout } from '../adapters/config/checkouts.ts';
import { configIn, findConfig, type Project } from '../adapters/config/directories.ts';
import { loadConfigFile } from '../adapters/config/file.ts';
import { parseConfig } from '../adapters/config/parse.ts';
import { isTrusted, trust } from '../adapters/config/trust.ts';
import type { GatewaySettings } from '../core/config/gateway.ts';
import { allTiers, gatewaysOf, hostOf, providerOf, sandboxOf } from '../core/config/lookup.ts';
import type { AgentName, Config, Tier } from '../core/config/schema.ts';
import { secretVariablesOf, variablesOf } from '../core/policy/secrets.ts';
import type { Lead, McpServer } from '../core/ports/agent-descriptor.ts';
import { providerLine } from '../format.ts';
import { ownCommand } from './detach.ts';
import { type FirstConfigFlags, firstConfig } from './first-config.ts';
import { findInstalled, type Installed } from './installed.ts';
import { type JsonFlag, print, printJson, remark } from './output.ts';
import { findProject, here } from './project.ts';
import { reloadDaemon } from './reload.ts';
import type { Wiring } from './wiring.ts';

export type InitFlags = JsonFlag & FirstConfigFlags & { force?: true; lead?: AgentName; install?: AgentName | true };

/** These variables tell the daemon where its state, hosts, certificates and HTTP proxy are. */
const LOCATION_VARIABLES = [
  'BRIDGED_TOKEN',
  'BRIDGED_URL',
  'XDG_CONFIG_HOME',
  'XDG_STATE_HOME',
  'HERDR_SOCKET_PATH',
  'HERDR_SESSION',
  'TMUX_TMPDIR',
  'NODE_EXTRA_CA_CERTS',
  'SSL_CERT_FILE',
  'SSL_CERT_DIR',
  ...['HTTP_PROXY', 'HTTPS_PROXY', 'ALL_PROXY', 'NO_PROXY'].flatMap((name) => [name, name.toLowerCase()]),
];

function serverOf({ env }: Project, config: Config): McpServer {
  const onPath = which.sync('bridged', { path: env.PATH ?? '', nothrow: true });
  // npx puts a folder on PATH that the lead will not have.
  const isThis =
    onPath && !onPath.includes('node_modules') && realpathSync(onPath) === realpathSync(process.argv[1] as string);
  const locations = LOCATION_VARIABLES.filter((name) => env[name]);
  return {
    argv: [...(isThis ? ['bridged'] : ownCommand()), 'mcp'],
    variables: [...new Set([...variablesOf(config), ...locations])],
  };
}

function describeGateway(gateway: GatewaySettings): string {
  const variables = secretVariablesOf(gateway).map((name) => `$${name}`);
  return [providerLine(providerOf(gateway)), variables.length > 0 && `with ${variables.join(' and ')}`]
    .filter(Boolean)
    .join(', ');
}

function describeSandbox(tier: Tier): string | undefined {
  const reach = sandboxOf(tier);
  if (!reach) return tier.permissions === 'auto' ? 'with NO sandbox' : undefined;
  const more = Object.entries({ reaches: reach.hosts, reads: reach.read, writes: reach.write }).flatMap(
    ([verb, all]) => (all.length > 0 ? `${verb} ${all.join(' ')}` : []),
  );
  return `in a sandbox${more.length > 0 ? ` that ${more.join(' and ')}` : ''}`;
}

/** What the user approves, in a line. */
function describe(config: Config, tier: Tier): string {
  const commands = [tier.command, tier.setup, tier.verify?.command, ...tier.allow_commands].flatMap((argv) =>
    argv ? `\`${argv.join(' ')}\`` : [],
  );
  const facts = [
    hostOf(config, tier) === 'attached' ? 'attached' : tier.agent,
    ...gatewaysOf(tier).map((gateway, at) => (at === 0 ? '' : 'falls back on ') + describeGateway(gateway)),
    tier.permissions === 'auto' && 'asks nothing',
    describeSandbox(tier),
    commands.length > 0 && `runs ${[...new Set(commands)].join(', ')}`,
  ];
  return `  ${tier.name}: ${facts.filter(Boolean).join(', ')}`;
}

/** The lead that the flags name, else those that are installed, else all. */
async function chooseLeads(installed: Installed, flags: InitFlags): Promise<(Lead & { name: AgentName })[]> {
  const loading = AGENTS.map(async ({ name, loadLead }) => (loadLead ? [{ ...(await loadLead()), name }] : []));
  const all = (await Promise.all(loading)).flat();
  const named = flags.install && flags.install !== true ? flags.install : flags.lead;
  const chosen = all.filter(({ name }) => (named ? name === named : installed.agents.includes(name)));
  return chosen.length > 0 ? chosen : all;
}

interface ChosenConfig {
  file: string;
  config: Config;
  verb: 'Wrote' | 'Approved' | 'Using';
}

const wantsNewConfig = ({ baseUrl, model, tokenEnv, agent, force }: InitFlags): boolean =>
  [baseUrl, model, tokenEnv, agent, force].some((flag) => flag !== undefined);

async function writeOrApprove(wiring: Wiring, installed: Installed, flags: InitFlags): Promise<ChosenConfig> {
  const project = here();
  const own = configIn(project.folder);
  const wantsNew = wantsNewConfig(flags);
  if (own && wantsNew && !flags.force)
    throw new Error(`${own} exists, and was left as it is. Edit it, or add --force to replace it.`);
  const existing = wantsNew ? undefined : findConfig(project);
  const file = existing ?? own ?? join(project.folder, 'bridged.yaml');
  if (!existing) {
    const machine = await wiring.machine(parseConfig({}), project);
    writeFileSync(file, await firstConfig(project, installed, machine, flags), { flag: flags.force ? 'w' : 'wx' });
  }
  const { config, bytes } = loadConfigFile(file);
  trust(project, bytes);
  await reloadDaemon(project);
  return { file, config, verb: existing ? 'Approved' : 'Wrote' };
}

/** Reads the config that the other commands would use, and does not approve it. */
function configInUse(): ChosenConfig {
  const project = findProject();
  const file = findConfig(project);
  if (!file) throw new Error(`${project.folder} has no config. Run \`bridged init\` there first.`);
  const { config, bytes } = loadConfigFile(file);
  if (file === configIn(project.folder) && !isTrusted(project, bytes))
    remark(`${file} is not approved. Read it, and run \`bridged init\` in ${project.folder}.`, 'yellow');
  return { file, config, verb: 'Using' };
}

export async function init(wiring: Wiring, flags: InitFlags): Promise<void> {
  const project = here();
  const installed = await findInstalled(wiring, project);
  remark(
    `Agents: ${[...installed.agents, 'builtin'].join(', ')}. Hosts: ${[...installed.hosts, 'headless'].join(', ')}.`,
    'reset',
  );
  const leads = await chooseLeads(installed, flags);
  if (flags.install && leads.length > 1) throw new Error(`Say which lead, as in \`--install ${leads[0]?.name}\`.`);

  // To approve a linked worktree's config would give that worktree a daemon of its own.
  const onlyConnects = (flags.install || flags.lead) && !wantsNewConfig(flags) && inMainCheckout(project.folder);
  const { file, config, verb } = onlyConnects ? configInUse() : await writeOrApprove(wiring, installed, flags);
  const server = serverOf(project, config);
  const entries = leads.map((lead) => ({
    ...lead,
    text: flags.install ? lead.install(server, project) : lead.entry(server),
  }));
  if (flags.json) {
    const texts = Object.fromEntries(entries.map(({ name, text }) => [name, text]));
    return printJson({ ...installed, config: file, written: verb === 'Wrote', leads: texts });
  }
  print([`${verb} ${file}`, ...allTiers(config).map((tier) => describe(config, tier))].join('\n'));
  for (const { name, title, text } of entries)
    print(
      flags.install
        ? text
        : `\nConnect ${title} with \`bridged init --install ${name}\`, or by hand:\n${text.replace(/^/gm, '  ')}`,
    );
  print('\nNext, `bridged doctor --check` checks it all.');
}
