import { resolve } from 'node:path';
import { configIn, findConfig, type Project } from '../adapters/config/directories.ts';
import { loadConfigFile } from '../adapters/config/file.ts';
import { type Ignored, ignoredInDaemon, ignoredInTier } from '../adapters/config/ignored.ts';
import { isTrusted } from '../adapters/config/trust.ts';
import { allTiers, hostOf, isShared } from '../core/config/lookup.ts';
import type { Config, Tier } from '../core/config/schema.ts';
import { type Clearance, guard, leadBaseUrlVariable } from '../core/policy/guard.ts';
import { problemOf } from '../core/util/errors.ts';
import { connect, findTarget } from './connection.ts';
import { checkAgent } from './doctor-agent.ts';
import { type Check, fail, ok, refused, warn } from './doctor-check.ts';
import { checkCommands } from './doctor-commands.ts';
import { checkLimits } from './doctor-limits.ts';
import { type Answers, checkGateways } from './doctor-model.ts';
import { configNotice, releaseNotice } from './notices.ts';
import { EXIT, type JsonFlag, oneLine, paint, print, printJson } from './output.ts';
import { findProject } from './project.ts';
import type { Machine, Wiring } from './wiring.ts';

const COLOURS = { ok: 'green', warn: 'yellow', fail: 'red' } as const;

const noEffect = (owner: string, { keys, because }: Ignored): Check =>
  warn(
    `${owner}: ignored`,
    `${keys.map((key) => `\`${key}\``).join(', ')}, since ${because}.`,
    'Remove what has no effect, or change its cause.',
  );

/** A tier is admitted only if its budget can be counted. Its other refusals have checks of their own. */
const checkBudget = (machine: Machine, tier: Tier): Promise<Check[]> =>
  machine.admit({ ...tier, sandbox: false }).then(
    () => [],
    (error) =>
      problemOf(error).code === 'invalid_request' ? [refused(`${tier.name}: budget`, error, 'Set `price`.')] : [],
  );

async function checkTier(
  machine: Machine,
  config: Config,
  project: Project,
  tier: Tier,
  isApproved: boolean,
  answers: Answers,
): Promise<Check[]> {
  const about = (part: string): string => `${tier.name}: ${part}`;
  if (hostOf(config, tier) === 'attached') return [ok(about('host'), 'attached, so not guarded')];
  let clearance: Clearance;
  try {
    clearance = guard(config, tier, project.env);
  } catch (error) {
    return [refused(about('guard'), error, 'Correct the tier.')];
  }
  const checks = [
    ok(about('guard'), `it may call ${clearance.gateway ? new URL(clearance.gateway.url).host : 'no model'}`),
  ];
  try {
    const { host, command, launcher } = await machine.admit({ ...tier, budget: undefined, sandbox: false });
    checks.push(ok(about('host'), [host, (await machine.probe(host)).version].filter(Boolean).join(' ')));
    const mayRun = isApproved || !(tier.command || tier.env.PATH);
    checks.push(
      ...(await checkAgent(machine.agents[tier.agent], tier, launcher.mode, mayRun ? command : undefined, clearance)),
    );
  } catch (error) {
    const isAgent = problemOf(error).code === 'agent_missing';
    checks.push(
      refused(
        about(isAgent ? 'agent' : 'host'),
        error,
        isAgent ? '`agent: builtin` needs no install.' : 'Start or install it, or set `host: headless`.',
      ),
    );
  }
  if (tier.budget) checks.push(...(await checkBudget(machine, tier)));
  checks.push(...(await checkLimits(machine, project, tier, isApproved)));
  if (tier.isolation === 'worktree')
    checks.push(
      await machine.requireWorktree(tier).then(
        () => ok(about('worktree'), 'git can make one'),
        (error) => refused(about('worktree'), error, 'Run `git status`, and mend what it reports.'),
      ),
    );
  return clearance.gateway
    ? [...checks, ...(await checkGateways(config, tier, project.env, isApproved, answers))]
    : checks;
}

async function checkIgnored(machine: Machine, config: Config, tier: Tier): Promise<Check[]> {
  const admitted = await machine.admit(tier).catch(() => undefined);
  return ignoredInTier(config, tier, admitted?.host ?? hostOf(config, tier)).map((one) => noEffect(tier.name, one));
}

const checkStore = (machine: Machine): Promise<Check> =>
  machine.storeRisks().then(
    (risks) =>
      risks.length
        ? warn('store', risks.join('; '), 'Correct that, or tasks could be lost.')
        : ok('store', 'it answers, and keeps every commit'),
    (error) => refused('store', error, 'Correct `storage`.'),
  );

async function checkDaemon(project: Project, config: Config): Promise<Check> {
  try {
    if (!findTarget())
      return ok(
        'daemon',
        `not running; ${isShared(config) ? '`bridged serve`' : 'a lead or the first task'} starts it`,
      );
    const { client, url, running } = connect({ skipReleaseNotice: true });
    await client.tiers();
    const notice = running && (configNotice(project, running) ?? releaseNotice(running));
    if (notice) return warn('daemon', notice.detail, notice.remedy);
    return ok('daemon', `${(await client.health()).version} at ${url}`);
  } catch (error) {
    return refused('daemon', error, 'Restart it, or correct BRIDGED_URL and BRIDGED_TOKEN.');
  }
}

async function checkAll(
  project: Project,
  file: string | undefined,
  wiring: Wiring,
  runsCommands?: boolean,
): Promise<Check[]> {
  if (!file) return [fail('config', 'There is no bridged.yaml.', 'Run `bridged init`.')];
  let loaded: ReturnType<typeof loadConfigFile>;
  try {
    loaded = loadConfigFile(file);
  } catch (error) {
    return [refused('config', error, 'Correct the file.')];
  }
  const { config, bytes } = loaded;
  const checks = [ok('config', file)];
  const isApproved = resolve(file) !== configIn(project.folder) || isTrusted(project, bytes);
  if (!isApproved)
    checks.push(
      warn(
        'config',
        'It has not been approved, so only `bridged serve` will load it.',
        'Read it, and run `bridged init`.',
      ),
    );
  if (allTiers(config).length === 0)
    checks.push(fail('tiers', 'There are none.', 'Add one, or run `bridged init --force`.'));
  const variable = leadBaseUrlVariable(project.env);
  if (variable)
    checks.push(warn('lead', `${variable} is set, which takes a lead off its subscription.`, `Unset ${variable}.`));
  checks.push(...ignoredInDaemon(config).map((one) => noEffect('config', one)));
  const machine = await wiring.machine(config, project);
  const store = await checkStore(machine);
  if (isShared(config) || store.status !== 'ok') checks.push(store);
  const answers: Answers = new Map();
  for (const tier of allTiers(config))
    checks.push(
      ...(await checkTier(machine, config, project, tier, isApproved, answers)),
      ...(await checkIgnored(machine, config, tier)),
    );
  if (runsCommands && !isApproved)
    checks.push(
      fail('check', 'No command was run, since the config is not approved.', 'Read it, and run `bridged init`.'),
    );
  else if (runsCommands) checks.push(...(await checkCommands(machine, allTiers(config))));
  return [...checks, await checkDaemon(project, config)];
}

export async function doctor(
  wiring: Wiring,
  { config, check, json }: JsonFlag & { config?: string; check?: true },
): Promise<void> {
  const project = findProject();
  const checks = await checkAll(project, config ?? findConfig(project), wiring, check);
  const isSound = checks.every(({ status }) => status !== 'fail');
  process.exitCode = isSound ? EXIT.ok : EXIT.error;
  if (json) return printJson({ ok: isSound, checks });
  const width = Math.max(...checks.map(({ name }) => name.length));
  for (const { name, status, detail, output, remedy } of checks) {
    process.stdout.write(`${paint(COLOURS[status], status.padEnd(4))}  ${name.padEnd(width)}  ${oneLine(detail)}\n`);
    if (output) print(output.replace(/^/gm, ' '.repeat(6)));
    if (remedy) process.stdout.write(`${' '.repeat(width + 8)}${paint('bold', oneLine(remedy))}\n`);
  }
}
