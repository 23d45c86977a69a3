// Asks the user for what a first config needs, and builds its text.
import which from 'which';
import { stringify } from 'yaml';
import type { Project } from '../adapters/config/directories.ts';
import { parseConfig } from '../adapters/config/parse.ts';
import { openNetwork } from '../adapters/proxy/network/network.ts';
import { hasPrice } from '../adapters/proxy/prices.ts';
import type { AgentName } from '../core/config/schema.ts';
import { type Gateway, isLocal, isLoopback, parseUrl } from '../core/policy/guard.ts';
import type { Git } from '../core/ports/git.ts';
import { problemOf } from '../core/util/errors.ts';
import { type Choice, chooseAgent } from './choose-agent.ts';
import { chooseModel } from './choose-model.ts';
import type { Installed } from './installed.ts';
import { oneLine, remark } from './output.ts';
import { proposeCommands } from './proposals/index.ts';
import type { Proposal } from './proposals/proposal.ts';
import { ask } from './question.ts';
import { clearEndpoint, type QuickFlags } from './quick-tier.ts';

export type ConfigFlags = Partial<QuickFlags> & { agent?: AgentName };

const OLLAMA = 'http://127.0.0.1:11434';

/** A bare name is a gateway's, whose token must not travel in the clear. A local server has a port of its own. */
export function withScheme(given: string): string {
  if (given.includes('://')) return given;
  const { hostname = '', port = '' } = parseUrl(`https://${given}`) ?? {};
  return `${isLoopback(hostname) || port ? 'http' : 'https'}://${given}`;
}

async function askEndpoint({ baseUrl, tokenEnv }: ConfigFlags): Promise<{ baseUrl: string; tokenEnv?: string }> {
  if (baseUrl !== undefined) return { baseUrl: withScheme(baseUrl), tokenEnv };
  if (!process.stdin.isTTY)
    throw new Error(`Name your model server or gateway, as in \`bridged init --base-url ${OLLAMA}\`.`);
  const given = (await ask(`Your model server or gateway? [${OLLAMA}] `)) || OLLAMA;
  const url = withScheme(given);
  if (tokenEnv || isLoopback(parseUrl(url)?.hostname ?? '')) return { baseUrl: url, tokenEnv };
  return { baseUrl: url, tokenEnv: (await ask('The variable that holds its token? [none] ')) || undefined };
}

const scalar = (value: string): string =>
  stringify(value, {
    lineWidth: 0,
    blockQuote: false,
    doubleQuotedAsJSON: true,
    defaultStringType: /^[\w:/.@-]+$/.test(value) ? 'PLAIN' : 'QUOTE_DOUBLE',
  }).trim();

const list = (words: string[]): string => `[${words.map(scalar).join(', ')}]`;

/** Returns the tier's lines on where its workers edit, and the repository's root if they get a worktree. */
async function chooseIsolation(git: Git, project: Project): Promise<{ lines: string[]; root?: string }> {
  const inPlace = (why: string): { lines: string[] } => {
    remark(`The worker edits your files directly: ${why}`, 'yellow');
    return { lines: ['# isolation: worktree # in a git repository, it works in a copy'] };
  };
  let root: string;
  try {
    ({ root } = await git.locate(project.folder));
  } catch (error) {
    return inPlace(problemOf(error).message);
  }
  if (root !== project.folder && (await git.isIgnored(project.folder)))
    return inPlace('git ignores this folder, so a worktree would lack it.');
  const lines = ['isolation: worktree # it works in a copy', 'base: working # which has your uncommitted work'];
  try {
    await git.requireMerging(project.folder);
  } catch (error) {
    const { message, hint } = problemOf(error);
    remark(`The worker starts from your files in a worktree, but \`apply\` is left out. ${message} ${hint}`, 'yellow');
    return { lines, root };
  }
  remark('The worker starts from your files in a worktree, and its change is applied to them.', 'reset');
  return { lines: [...lines, 'apply: true # its change is put in your folder once it has passed'], root };
}

function commandLines({ setup, check, allow, env = {} }: Omit<Proposal, 'from'>): string[] {
  const variables = Object.entries(env).map(([name, value]) => `${name}: ${scalar(value)}`);
  return [
    ...(setup ? [`setup: ${list(setup)} # prepares each worktree`] : []),
    `verify: {command: ${list(check)}} # must pass before a reply counts`,
    `allow_commands: [${list(allow)}] # these run without asking you`,
    ...(variables.length > 0 ? [`env: {${variables.join(', ')}}`] : []),
  ];
}

/** Returns the tier's lines for its set-up and its check, as comments if they could not run. */
async function chooseCommands(git: Git, project: Project, root: string | undefined): Promise<string[]> {
  const asComments = (lines: string[]): string[] => lines.map((line) => `# ${line}`);
  const { proposal, notes } = await proposeCommands(git, project, root);
  for (const note of notes) remark(note, 'yellow');
  if (!proposal) {
    remark("Found no test command in this folder's files, so no change is checked until you set `verify`.", 'yellow');
    return asComments(commandLines({ check: ['make', 'test'], allow: ['make', 'test'] }));
  }
  const { setup, check, from } = proposal;
  remark(
    `From ${from.join(' and ')}: ${setup ? `the set-up is \`${setup.join(' ')}\`, and ` : ''}the check is \`${check.join(' ')}\`, which the worker may run unasked.`,
    'reset',
  );
  if (which.sync(check[0] as string, { path: project.env.PATH ?? '', nothrow: true })) return commandLines(proposal);
  remark(`${check[0]} is not on PATH, so those lines are comments, and no change is checked yet.`, 'yellow');
  return asComments(commandLines(proposal));
}

async function chooseWorker(
  { env }: Project,
  installed: Installed,
  gateway: Gateway,
  flags: ConfigFlags,
): Promise<Choice & { model: string }> {
  const network = await openNetwork(env);
  try {
    const model = flags.model ?? (await chooseModel(network, gateway));
    remark(`Asking ${oneLine(model)} to call a tool. A local server may first have to load it.`);
    return { ...(await chooseAgent(network, installed, { ...gateway, model }, flags.agent)), model };
  } finally {
    await network.close();
  }
}

/** A gateway that is not local is likely to charge. */
async function budgetLine(gateway: Gateway): Promise<string | undefined> {
  if (isLocal(new URL(gateway.url).hostname)) return undefined;
  return (await hasPrice(gateway))
    ? 'budget: {task_usd: 1, day_usd: 5} # dollars; no call starts once either is spent'
    : "budget: {task_tokens: 2000000, day_tokens: 20000000} # in tokens, since the model's `price` is unknown";
}

export async function firstConfig(
  project: Project,
  installed: Installed,
  git: Git,
  flags: ConfigFlags,
): Promise<string> {
  const endpoint = await askEndpoint(flags);
  const gateway = clearEndpoint(parseConfig({}), project, endpoint);
  const { model, keys, why, warnings } = await chooseWorker(project, installed, gateway, flags);
  remark(`The worker runs ${why}.`, 'reset');
  for (const warning of warnings) remark(warning, 'yellow');
  const budget = await budgetLine({ ...gateway, model });
  const isolation = await chooseIsolation(git, project);
  const commands = await chooseCommands(git, project, isolation.root);
  const lines = [
    '# `bridged doctor` checks this file. After a change, run `bridged init` to approve it, and `bridged down`.',
    !isLoopback(gateway.host) && `guard:\n  allowlist: [${scalar(gateway.host)}] # the hosts that workers may call`,
    'mcp: {answers: brief} # the lead reads a short text, in place of JSON',
    'tiers:',
    '  coder:',
    '    description: Does small, well-described coding jobs. # what the lead is told of it',
    `    agent: ${keys.agent}`,
    keys.host === 'headless' && '    host: headless',
    `    base_url: ${scalar(gateway.url)}`,
    endpoint.tokenEnv && `    token_env: ${endpoint.tokenEnv} # the variable that holds the token`,
    `    model: ${scalar(model)}`,
    keys.api && `    api: ${keys.api} # what the gateway speaks; bridged translates the agent's calls`,
    `    ${keys.context_tokens ? '' : '# '}context_tokens: ${keys.context_tokens ?? 32768} # the model's window`,
    budget && `    ${budget}`,
    ...[...isolation.lines, ...commands].map((line) => `    ${line}`),
  ];
  return `${lines.filter(Boolean).join('\n')}\n`;
}
