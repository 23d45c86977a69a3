// Asks the user for what a first config needs, and builds its text.
import { DESCRIPTORS } from '../adapters/agents/index.ts';
import type { Project } from '../adapters/config/directories.ts';
import { parseConfig } from '../adapters/config/parse.ts';
import { probeTools } from '../adapters/discovery/probe.ts';
import { type Network, openNetwork } from '../adapters/proxy/network/network.ts';
import { hasPrice } from '../adapters/proxy/prices.ts';
import type { AgentName } from '../core/config/schema.ts';
import { type Gateway, isLocal, isLoopback, parseUrl } from '../core/policy/guard.ts';
import { type Choice, chooseAgent } from './choose-agent.ts';
import { chooseModel } from './choose-model.ts';
import { chooseRules } from './choose-rules.ts';
import type { Installed } from './installed.ts';
import { toolAdvice } from './model-advice.ts';
import { oneLine, remark } from './output.ts';
import { ask } from './question.ts';
import { clearEndpoint, type QuickFlags } from './quick-tier.ts';
import type { Machine } from './wiring.ts';
import { scalar } from './yaml-text.ts';

export type FirstConfigFlags = Partial<QuickFlags> & { agent?: AgentName };

const OLLAMA = 'http://127.0.0.1:11434';

/** A bare name is a gateway's, whose token must not travel in the clear. A local server has a port of its own. */
export function withScheme(given: string): string {
  if (given.includes('://')) return given;
  const { hostname = '', port = '' } = parseUrl(`https://${given}`) ?? {};
  return `${isLoopback(hostname) || port ? 'http' : 'https'}://${given}`;
}

async function askEndpoint({ baseUrl, tokenEnv }: FirstConfigFlags): Promise<{ baseUrl: string; tokenEnv?: string }> {
  if (baseUrl !== undefined) return { baseUrl: withScheme(baseUrl), tokenEnv };
  if (!process.stdin.isTTY)
    throw new Error(`Name your model server or gateway, as in \`bridged init --base-url ${OLLAMA}\`.`);
  const given = (await ask(`Your model server or gateway? [${OLLAMA}] `)) || OLLAMA;
  const url = withScheme(given);
  if (tokenEnv || isLoopback(parseUrl(url)?.hostname ?? '')) return { baseUrl: url, tokenEnv };
  return { baseUrl: url, tokenEnv: (await ask('The variable that holds its token? [none] ')) || undefined };
}

/** Whether the builtin agent would work at the gateway, as well as the agent that was chosen. */
async function speaksChat(network: Network, gateway: Gateway, { keys }: Choice): Promise<boolean> {
  if (['chat', 'any'].includes(keys.api ?? DESCRIPTORS[keys.agent].api)) return true;
  const { answer } = await probeTools(network, { ...gateway, api: 'chat' }, 'chat');
  return answer !== undefined && !toolAdvice(answer);
}

async function chooseWorker(
  { env }: Project,
  installed: Installed,
  gateway: Gateway,
  flags: FirstConfigFlags,
): Promise<Choice & { model: string; fitsBuiltin: boolean }> {
  const network = await openNetwork(env);
  try {
    const model = flags.model ?? (await chooseModel(network, gateway));
    remark(`Asking ${oneLine(model)} to call a tool. A local server may first have to load it.`);
    const choice = await chooseAgent(network, installed, { ...gateway, model }, flags.agent);
    return { ...choice, model, fitsBuiltin: await speaksChat(network, { ...gateway, model }, choice) };
  } finally {
    await network.close();
  }
}

/** A gateway that is not local is likely to charge. Each tier counts its own spend, and reading needs less. */
async function budgetLines(gateway: Gateway): Promise<{ coder?: string; reader?: string }> {
  if (isLocal(new URL(gateway.url).hostname)) return {};
  if (await hasPrice(gateway))
    return {
      coder: 'budget: {task_usd: 1, day_usd: 5} # dollars; no call starts once either is spent',
      reader: "budget: {task_usd: 0.5, day_usd: 2} # on top of the coder's",
    };
  return {
    coder: "budget: {task_tokens: 2000000, day_tokens: 20000000} # in tokens, since the model's `price` is unknown",
    reader: "budget: {task_tokens: 1000000, day_tokens: 8000000} # on top of the coder's",
  };
}

type Line = string | false | undefined;

const indented = (lines: Line[]): string[] => lines.flatMap((line) => (line ? `  ${line}` : []));

export async function firstConfig(
  project: Project,
  installed: Installed,
  machine: Machine,
  flags: FirstConfigFlags,
): Promise<string> {
  const endpoint = await askEndpoint(flags);
  const gateway = clearEndpoint(parseConfig({}), project, endpoint);
  const { model, keys, fitsBuiltin, why, warnings } = await chooseWorker(project, installed, gateway, flags);
  remark(`The worker runs ${why}.`, 'reset');
  for (const warning of warnings) remark(warning, 'yellow');
  const budget = await budgetLines({ ...gateway, model });
  const rules = await chooseRules(machine, project);
  const agent = [`agent: ${keys.agent}`, keys.host === 'headless' && 'host: headless'];
  const coder = [
    'description: Does small, well-described coding jobs. # what the lead is told of it',
    ...agent,
    '<<: &gateway # both tiers use these lines',
    ...indented([
      `base_url: ${scalar(gateway.url)}`,
      endpoint.tokenEnv && `token_env: ${endpoint.tokenEnv} # the variable that holds the token`,
      `model: ${scalar(model)}`,
      keys.api && `api: ${keys.api} # what the gateway speaks; bridged translates the agent's calls`,
      `${keys.context_tokens ? '' : '# '}context_tokens: ${keys.context_tokens ?? 32768} # the model's window`,
    ]),
    budget.coder,
    ...rules.coder,
  ];
  const reader = [
    'description: Answers questions about the code, and cites the lines. Changes nothing.',
    // A read-only builtin worker has no tool that asks for permission. Another agent asks before most commands.
    ...(fitsBuiltin
      ? ['agent: builtin', 'host: headless']
      : [
          ...agent,
          'prompt: Only read and search the files in your folder. Run no command but ls, cat, nl, or grep on named files.',
        ]),
    '<<: *gateway',
    budget.reader,
    ...rules.reader,
  ];
  const lines = [
    '# `bridged doctor` checks this file. After a change, run `bridged init` to approve and load it.',
    !isLoopback(gateway.host) && `guard:\n  allowlist: [${scalar(gateway.host)}] # the hosts that workers may call`,
    'mcp: {answers: brief} # the lead reads a short text, in place of JSON',
    'default_tier: coder',
    'tiers:',
    ...indented(['coder:', ...indented(coder), 'reader:', ...indented(reader)]),
  ];
  return `${lines.filter(Boolean).join('\n')}\n`;
}
