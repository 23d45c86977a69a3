// Asks the user for what a first config needs, and builds its text.
import type { Project } from '../adapters/config/directories.ts';
import { parseConfig } from '../adapters/config/parse.ts';
import { openNetwork } from '../adapters/proxy/network/network.ts';
import { hasPrice } from '../adapters/proxy/prices.ts';
import type { AgentName } from '../core/config/schema.ts';
import { type Gateway, isLocal, isLoopback, parseUrl } from '../core/policy/guard.ts';
import { type Choice, chooseAgent } from './choose-agent.ts';
import { chooseModel } from './choose-model.ts';
import { chooseRules } from './choose-rules.ts';
import type { Installed } from './installed.ts';
import { oneLine, remark } from './output.ts';
import { ask } from './question.ts';
import { clearEndpoint, type QuickFlags } from './quick-tier.ts';
import type { Machine } from './wiring.ts';
import { scalar } from './yaml-text.ts';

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
  machine: Machine,
  flags: ConfigFlags,
): Promise<string> {
  const endpoint = await askEndpoint(flags);
  const gateway = clearEndpoint(parseConfig({}), project, endpoint);
  const { model, keys, why, warnings } = await chooseWorker(project, installed, gateway, flags);
  remark(`The worker runs ${why}.`, 'reset');
  for (const warning of warnings) remark(warning, 'yellow');
  const budget = await budgetLine({ ...gateway, model });
  const rules = await chooseRules(machine, project);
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
    ...rules.map((line) => `    ${line}`),
  ];
  return `${lines.filter(Boolean).join('\n')}\n`;
}
