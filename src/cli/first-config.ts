// Asks the user for what a first config needs, and builds its text.
import { createInterface } from 'node:readline/promises';
import { stringify } from 'yaml';
import type { Project } from '../adapters/config/directories.ts';
import { parseConfig } from '../adapters/config/parse.ts';
import { type Gateway, listModels, quote } from '../adapters/gateway.ts';
import type { AgentName } from '../core/config/schema.ts';
import { isLoopback, parseUrl } from '../core/policy/guard.ts';
import type { Installed } from './installed.ts';
import { oneLine, remark } from './output.ts';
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

export async function firstConfig(project: Project, installed: Installed, flags: ConfigFlags): Promise<string> {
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
  const lines = [
    '# `bridged doctor` checks this file. After a change, run `bridged init` to approve it, and `bridged down`.',
    !isLoopback(gateway.host) && `guard:\n  allowlist: [${scalar(gateway.host)}] # the hosts that workers may call`,
    'tiers:',
    '  coder:',
    '    description: Does small, well-described coding jobs. # what the lead is told of it',
    `    agent: ${agent}`,
    host === 'headless' && '    host: headless',
    `    base_url: ${scalar(gateway.url)}`,
    endpoint.tokenEnv && `    token_env: ${endpoint.tokenEnv} # the variable that holds the token`,
    `    model: ${scalar(model)}`,
    "    # context_tokens: 32768           # the model's window",
    '    # allow_commands: [[npm, test]]   # these run without asking you',
    '    # isolation: worktree             # its work comes back as a git branch',
    '    # verify: {command: [npm, test]}  # must pass before a reply counts',
  ];
  return `${lines.filter(Boolean).join('\n')}\n`;
}
