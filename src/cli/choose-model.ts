// Picks one of a gateway's models for `init`, with the user's help in a terminal.
import { deploymentOf, listModels, rankModels } from '../adapters/discovery/models.ts';
import { failureIn, type Reply } from '../adapters/discovery/request.ts';
import type { Network } from '../adapters/proxy/network/network.ts';
import { describeFailure } from '../adapters/proxy/remedies.ts';
import type { Gateway } from '../core/policy/guard.ts';
import { GIVE_TOKEN } from './model-advice.ts';
import { oneLine, remark } from './output.ts';
import { ask } from './question.ts';

const MAX_SHOWN = 20;

/** Returns the names that were given a number. */
function show(names: string[]): string[] {
  const shown = names.slice(0, MAX_SHOWN);
  const how = process.stdin.isTTY ? 'Type a part of a name to find one.' : '--model chooses any of them.';
  const more = names.length > MAX_SHOWN ? [`  and ${names.length - MAX_SHOWN} more. ${how}`] : [];
  remark(['Its models:', ...shown.map((name, at) => `  ${at + 1}. ${oneLine(name)}`), ...more].join('\n'), 'reset');
  return shown;
}

async function askWhich(names: string[]): Promise<string> {
  for (let shown = show(names); ; ) {
    const choice = (await ask('Which one? [1] ')) || '1';
    const name = shown[Number(choice) - 1] ?? names.find((one) => one === choice);
    if (name) return name;
    const matching = names.filter((one) => one.toLowerCase().includes(choice.toLowerCase()));
    if (matching.length > 0) shown = show(matching);
    else remark('No model has that in its name.', 'yellow');
  }
}

function noModel({ url }: Gateway, reply: Reply): Error {
  const failure = failureIn(reply);
  const cause = reply.status === undefined ? 'The server could not be reached.' : 'The server named no model.';
  const remedy =
    failure.kind === 'bad_key'
      ? GIVE_TOKEN
      : 'Check that it is running and has a model, or give --model (and --token-env).';
  return new Error(`${cause} ${describeFailure(url, failure)} ${remedy}`);
}

export async function chooseModel(network: Network, gateway: Gateway): Promise<string> {
  const deployment = deploymentOf(gateway);
  if (deployment) return deployment;
  const { models, reply } = await listModels(network, gateway);
  const names = await rankModels(network, gateway, models);
  if (names[0] === undefined) throw noModel(gateway, reply);
  if (names.length === 1) return names[0];
  if (process.stdin.isTTY) return askWhich(names);
  show(names);
  return names[0];
}
