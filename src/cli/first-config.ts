// Asks the user for what a first config needs, and builds its text.
import { createInterface } from 'node:readline/promises';
import which from 'which';
import { stringify } from 'yaml';
import type { Project } from '../adapters/config/directories.ts';
import { parseConfig } from '../adapters/config/parse.ts';
import { type Gateway, listModels, quote } from '../adapters/gateway.ts';
import type { AgentName } from '../core/config/schema.ts';
import { isLoopback, parseUrl } from '../core/policy/guard.ts';
import type { Git } from '../core/ports/git.ts';
import { problemOf } from '../core/util/errors.ts';
import type { Installed } from './installed.ts';
import { oneLine, remark } from './output.ts';
import { proposeCommands } from './proposals/index.ts';
import type { Proposal } from './proposals/proposal.ts';
import { chooseAgent, clearEndpoint, type QuickFlags } from './quick-tier.ts';

export type ConfigFlags = Partial<QuickFlags> & { agent?: AgentName };

const OLLAMA = 'http://127.0.0.1:11434';

async function ask(question: string): Promise<string> {
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  return (await lines.question(question).finally(() => lines.close())).trim();
}

async function chooseModel(gateway: Gateway): Promise<string> {
  const { models, answer } = await listModels(gateway);
  // A server lists its embedding models too, which cannot do a task.
  const usual = models.find((model) => !/embed/i.test(model)) ?? models[0];
  if (usual === undefined) {
    throw new Error(
      `${gateway.url} named no model: it ${quote(answer)}. Check that it is running and has a model, or give --model (and --token-env).`,
    );
  }
  if (models.length === 1) return usual;
  remark(`Its models:\n${models.map((model, at) => `  ${at + 1}. ${oneLine(model)}`).join('\n')}`, 'reset');
  if (!process.stdin.isTTY) return usual;
  for (;;) {
    const choice = await ask(`Which one? [${models.indexOf(usual) + 1}] `);
    const model = choice ? (models[Number(choice) - 1] ?? models.find((name) => name === choice)) : usual;
    if (model) return model;
  }
}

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

export async function firstConfig(
  project: Project,
  installed: Installed,
  git: Git,
  flags: ConfigFlags,
): Promise<string> {
  const endpoint = await askEndpoint(flags);
  const gateway = clearEndpoint(parseConfig({}), project, endpoint);
  const model = flags.model ?? (await chooseModel(gateway));
  const { agent, host, why } = flags.agent
    ? {
        agent: flags.agent,
        host: installed.hostFor(flags.agent),
        why: flags.agent,
      }
    : await chooseAgent(installed, gateway, model);
  remark(`The worker runs ${why}.`, 'reset');
  const isolation = await chooseIsolation(git, project);
  const commands = await chooseCommands(git, project, isolation.root);
  const lines = [
    '# `bridged doctor` checks this file. After a change, run `bridged init` to approve it, and `bridged down`.',
    !isLoopback(gateway.host) && `guard:\n  allowlist: [${scalar(gateway.host)}] # the hosts that workers may call`,
    'mcp: {answers: brief} # the lead reads a short text, in place of JSON',
    'tiers:',
    '  coder:',
    '    description: Does small, well-described coding jobs. # what the lead is told of it',
    `    agent: ${agent}`,
    host === 'headless' && '    host: headless',
    `    base_url: ${scalar(gateway.url)}`,
    endpoint.tokenEnv && `    token_env: ${endpoint.tokenEnv} # the variable that holds the token`,
    `    model: ${scalar(model)}`,
    "    # context_tokens: 32768 # the model's window",
    ...[...isolation.lines, ...commands].map((line) => `    ${line}`),
  ];
  return `${lines.filter(Boolean).join('\n')}\n`;
}
