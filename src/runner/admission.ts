import { realpath, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import which from 'which';
import { gatewaysOf, hostOf, sandboxOf } from '../core/config/lookup.ts';
import type { HostName, Tier } from '../core/config/schema.ts';
import type { HostHealth } from '../core/model/records/runner.ts';
import { type Clearance, guard } from '../core/policy/guard.ts';
import type { Core } from '../core/ports/core.ts';
import type { Host } from '../core/ports/host.ts';
import type { Mode } from '../core/ports/run.ts';
import { BridgeError, messageOf } from '../core/util/errors.ts';
import type { RunnerDeps } from './deps.ts';

const AUTO_HOSTS: HostName[] = ['herdr', 'tmux'];

export type AdmissionDeps = Pick<RunnerDeps, 'hosts' | 'agents' | 'hasPrice' | 'sandbox' | 'env' | 'projectFolder'> & {
  core: Pick<Core, 'config'>;
};

export interface Admission {
  host: HostName;
  launcher: NonNullable<Host['launcher']>;
  cwd: string;
  command: string[];
  clearance: Clearance;
}

/** Everything that can refuse a worker before anything is made for it. The guard comes first. */
export async function admit(deps: AdmissionDeps, tier: Tier, folder: string | undefined): Promise<Admission> {
  const clearance = guard(deps.core.config, tier, deps.env);
  await requirePrices(deps, tier);
  const cwd = await existingFolder(resolve(deps.projectFolder, folder ?? '.'));
  if (sandboxOf(tier)) await deps.sandbox.require(cwd);
  const host = await chooseHost(deps, tier);
  const { launcher } = deps.hosts[host];
  if (!launcher)
    throw new BridgeError('conflict', `Tier "${tier.name}" is attached, so bridged cannot start its workers.`);
  return { host, launcher, cwd, clearance, command: await findCommand(deps, tier, launcher.mode, clearance) };
}

/** A budget in dollars would never be reached by calls that have no price. */
async function requirePrices({ hasPrice }: AdmissionDeps, tier: Tier): Promise<void> {
  if ((tier.budget?.task_usd ?? tier.budget?.day_usd) === undefined) return;
  for (const { base_url: url, model, price } of gatewaysOf(tier)) {
    if (await hasPrice({ url, model, price })) continue;
    const message = `Tier "${tier.name}" has a budget in dollars, and the price of ${model ?? "its agent's default model"} at ${new URL(url).host} is not known.`;
    throw new BridgeError('invalid_request', message, 'Set `price`, or give the budget in tokens.');
  }
}

export async function existingFolder(path: string, field = 'cwd'): Promise<string> {
  const found = await stat(path).catch(() => undefined);
  if (found?.isDirectory()) return realpath(path);
  throw new BridgeError(
    'invalid_request',
    `\`${field}\` ${JSON.stringify(path)} ${found ? 'is not a folder' : 'does not exist'}.`,
  );
}

export const probe = (host: Host): Promise<HostHealth> =>
  host.probe().catch((error) => ({ available: false, reason: messageOf(error) }));

async function chooseHost({ core, hosts }: AdmissionDeps, tier: Tier): Promise<HostName> {
  const wanted = hostOf(core.config, tier);
  if (wanted === 'auto') {
    for (const name of AUTO_HOSTS) if ((await probe(hosts[name])).available) return name;
    return 'headless';
  }
  const { available, reason } = await probe(hosts[wanted]);
  if (!available) throw new BridgeError('host_unavailable', `${wanted} is not available: ${reason}`);
  return wanted;
}

async function findCommand(deps: AdmissionDeps, tier: Tier, mode: Mode, { env }: Clearance): Promise<string[]> {
  const usual = deps.agents[tier.agent].programs?.[mode];
  const [name = '', ...args] = tier.command ?? deps.agents[tier.agent].command ?? [usual?.name ?? ''];
  const isPath = name.includes('/');
  const found = await which(isPath ? resolve(deps.projectFolder, name) : name, { path: env.PATH ?? '', nothrow: true });
  if (found) return [resolve(found), ...args];
  const install = usual ? `Install it with \`${usual.install}\`, or correct` : 'Correct';
  const problem = isPath ? 'is not an executable file' : 'is not on PATH';
  throw new BridgeError(
    'agent_missing',
    `Tier "${tier.name}" runs ${name}, which ${problem}. ${install} the tier's \`command\`.`,
  );
}
