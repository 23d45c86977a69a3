import { realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import which from 'which';
import { configIn, findConfig, type Project } from '../adapters/config/directories.ts';
import { loadConfigFile } from '../adapters/config/file.ts';
import { hasOldConfig, runningIn } from '../adapters/config/running.ts';
import { trust } from '../adapters/config/trust.ts';
import { allTiers, providerOf } from '../core/config/lookup.ts';
import type { Config, Tier } from '../core/config/schema.ts';
import { variablesOf } from '../core/policy/secrets.ts';
import { providerLine } from '../format.ts';
import { here } from './connection.ts';
import { ownCommand } from './detach.ts';
import { firstConfig, type Wishes } from './first-config.ts';
import { findInstalled } from './installed.ts';
import { LEADS, type LeadName, type McpServer } from './leads.ts';
import { type JsonFlag, print, printJson, remark } from './output.ts';
import type { Wiring } from './wiring.ts';

export type InitFlags = JsonFlag & Wishes & { force?: true; lead?: LeadName; install?: LeadName | true };

/** They tell the daemon where its state, its hosts and its certificates are. */
const SURROUNDINGS = [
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
];

function serverOf({ env }: Project, config: Config): McpServer {
  const onPath = which.sync('bridged', { path: env.PATH ?? '', nothrow: true });
  // npx puts a folder on PATH that the lead will not have.
  const isThis =
    onPath && !onPath.includes('node_modules') && realpathSync(onPath) === realpathSync(process.argv[1] as string);
  const placing = SURROUNDINGS.filter((name) => env[name]);
  return {
    argv: [...(isThis ? ['bridged'] : ownCommand()), 'mcp'],
    variables: [...new Set([...variablesOf(config), ...placing])],
  };
}

/** What the user approves, in a line. */
function describe(tier: Tier): string {
  const commands = [tier.command, tier.setup, tier.verify?.command, ...tier.allow_commands].flatMap((argv) =>
    argv ? `\`${argv.join(' ')}\`` : [],
  );
  const facts = [
    tier.host === 'attached' ? 'attached' : tier.agent,
    providerLine(providerOf(tier)),
    tier.token_env && `with $${tier.token_env}`,
    commands.length > 0 && `runs ${commands.join(', ')}`,
  ];
  return `  ${tier.name}: ${facts.filter(Boolean).join(', ')}`;
}

export async function init(wiring: Wiring, flags: InitFlags): Promise<void> {
  const project = here();
  const installed = await findInstalled(wiring, project);
  remark(
    `Agents: ${[...installed.agents, 'builtin'].join(', ')}. Hosts: ${[...installed.hosts, 'headless'].join(', ')}.`,
    'reset',
  );
  const found = (Object.keys(LEADS) as LeadName[]).filter((name) => installed.agents.includes(name));
  const named = flags.install && flags.install !== true ? flags.install : flags.lead;
  const leads = named ? [named] : found.length ? found : (Object.keys(LEADS) as LeadName[]);
  if (flags.install && leads.length > 1) throw new Error(`Say which lead, as in \`--install ${leads[0]}\`.`);

  const own = configIn(project.folder);
  const wantsNew = [flags.baseUrl, flags.model, flags.tokenEnv, flags.agent, flags.force].some(
    (flag) => flag !== undefined,
  );
  if (own && wantsNew && !flags.force)
    throw new Error(`${own} exists, and was left as it is. Edit it, or add --force to replace it.`);
  const existing = wantsNew ? undefined : findConfig(project);
  const file = existing ?? own ?? join(project.folder, 'bridged.yaml');
  if (!existing) writeFileSync(file, await firstConfig(project, installed, flags), { flag: flags.force ? 'w' : 'wx' });
  const { config, bytes } = loadConfigFile(file);
  trust(project, bytes);
  const running = runningIn(project);
  if (running && hasOldConfig(project, running))
    remark(
      'The daemon still has its old config. Run `bridged down`, and the next task starts it with this one.',
      'yellow',
    );

  const server = serverOf(project, config);
  const entries = leads.map(
    (name) => [name, flags.install ? LEADS[name].install(server, project) : LEADS[name].entry(server)] as const,
  );
  if (flags.json)
    return printJson({ ...installed, config: file, written: !existing, leads: Object.fromEntries(entries) });
  print([`${existing ? 'Approved' : 'Wrote'} ${file}`, ...allTiers(config).map(describe)].join('\n'));
  for (const [name, text] of entries)
    print(
      flags.install
        ? text
        : `\nConnect ${LEADS[name].title} with \`bridged init --install ${name}\`, or by hand:\n${text.replace(/^/gm, '  ')}`,
    );
  print('\nNext, `bridged doctor` checks it all.');
}
