import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Tier } from '../core/config/schema.ts';
import type { Clearance } from '../core/policy/guard.ts';
import type { Agent } from '../core/ports/agent.ts';
import type { Mode } from '../core/ports/run.ts';
import { messageOf } from '../core/util/errors.ts';
import { distanceFrom, versionIn } from '../core/util/versions.ts';
import { type Check, fail, ok, warn } from './doctor-check.ts';

const VERSION_MS = 15_000;

/** Runs with an empty HOME, so the agent finds no login and leaves no files behind. */
async function askVersion([file = '', ...args]: string[], { env }: Clearance): Promise<string | undefined> {
  const home = await mkdtemp(join(tmpdir(), 'bridged-doctor-'));
  const running = promisify(execFile)(file, [...args, '--version'], {
    cwd: home,
    env: { PATH: env.PATH, HOME: home },
    timeout: VERSION_MS,
  });
  running.child.stdin?.end();
  try {
    return versionIn((await running).stdout);
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}

/** `command` is absent if it may not be run. */
export async function checkAgent(
  agent: Agent,
  tier: Tier,
  mode: Mode,
  command: string[] | undefined,
  clearance: Clearance,
): Promise<Check[]> {
  const [agentName, testedName] = [`${tier.name}: agent`, `${tier.name}: tested`];
  const [program, tested] = [agent.programs?.[mode], agent.tested?.[mode]?.version];
  // A custom program may not know the flag, and would start its work.
  if (!program || !tested) return [ok(agentName, tier.agent)];
  const isTested = ok(testedName, `bridged is tested with version ${tested} of this agent`);
  if (!command) return [ok(agentName, tier.agent), isTested];
  let version: string | undefined;
  try {
    version = await askVersion(command, clearance);
  } catch (error) {
    return [
      fail(agentName, messageOf(error).slice(0, 300), "Install it again, or correct the tier's `command`."),
      isTested,
    ];
  }
  const found = ok(agentName, `${command[0]} ${version ?? '(it tells no version)'}`);
  const distance = version && distanceFrom(tested, version);
  if (version && !distance) return [found, isTested];
  const detail = version
    ? `Version ${version} is ${distance} than ${tested}, which bridged is tested with.`
    : `It tells no version, so it may be older than ${tested}, which bridged is tested with.`;
  const install = `\`${program.install}@${tested}\``;
  const remedy =
    distance === 'much newer' ? `If its workers fail, upgrade bridged, or run ${install}.` : `Run ${install}.`;
  return [found, warn(testedName, detail, remedy)];
}
