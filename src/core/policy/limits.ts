import { sandboxOf } from '../config/lookup.ts';
import type { Reach } from '../config/sandbox.ts';
import type { Tier } from '../config/schema.ts';
import type { Limits, Rules } from '../model/records/rules.ts';
import type { Run } from '../model/records/worker.ts';
import { canonicalJson } from '../util/json.ts';

const USUAL_PORTS = ['80', '443'];

export const limitsOf = (tier: Tier): Limits => ({
  sandbox: sandboxOf(tier),
  deny_commands: tier.deny_commands,
  deny_read: tier.deny_read,
});

/** What a run that works under these limits records of its sandbox. */
export const sandboxFor = ({ sandbox, deny_read }: Limits): Run['sandbox'] =>
  sandbox && { ...sandbox, denyRead: deny_read };

/** A sandbox cannot be changed around a running program. */
export const fitsRun = (limits: Limits, run: Run): boolean =>
  canonicalJson(sandboxFor(limits)) === canonicalJson(run.sandbox);

export function splitHost(entry: string): { name: string; ports: string[] } {
  const [, name = entry, port] = /^(.+):(\d+)$/.exec(entry) ?? [];
  return { name, ports: port ? [port] : USUAL_PORTS };
}

/** Whether an entry of `sandbox.hosts` allows all that another does. */
export function coversHost(entry: string, other: string): boolean {
  const [wide, narrow] = [splitHost(entry), splitHost(other)];
  const hasName = wide.name === narrow.name || (wide.name.startsWith('*.') && narrow.name.endsWith(wide.name.slice(1)));
  return hasName && narrow.ports.every((port) => wide.ports.includes(port));
}

/** Paths are compared as they are written, so two spellings of one have nothing in common, which errs on the safe side. */
const coversPath = (folder: string, path: string): boolean =>
  !path.split('/').includes('..') ? `${path}/`.startsWith(`${folder.replace(/\/$/, '')}/`) : folder === path;

const common = (one: string[], other: string[], covers: (wide: string, narrow: string) => boolean): string[] => [
  ...new Set([
    ...one.filter((entry) => other.some((wide) => covers(wide, entry))),
    ...other.filter((entry) => one.some((wide) => covers(wide, entry))),
  ]),
];

const bothAllow = (one: Reach, other: Reach): Reach => ({
  hosts: common(one.hosts, other.hosts, coversHost),
  read: common([...one.read, ...one.write], [...other.read, ...other.write], coversPath),
  write: common(one.write, other.write, coversPath),
});

/** The rules that a conversation was held under. */
export type ConversationRules = Pick<Rules, 'sandbox' | 'deny_read' | 'permissions'>;

const allowsAll = (wide: Reach, narrow: Reach): boolean =>
  narrow.hosts.every((host) => wide.hosts.some((entry) => coversHost(entry, host))) &&
  narrow.read.every((path) => [...wide.read, ...wide.write].some((folder) => coversPath(folder, path))) &&
  narrow.write.every((path) => wide.write.some((folder) => coversPath(folder, path)));

/**
 * A history may hold what stricter rules would hide. An agent's files also record what it may do unasked, and a sandboxed
 * worker can write them, so they leave neither `auto` nor the sandbox.
 */
export const mayResume = (then: ConversationRules, now: ConversationRules): boolean =>
  (then.sandbox && now.sandbox ? allowsAll(now.sandbox, then.sandbox) : !then.sandbox && !now.sandbox) &&
  (now.deny_read ?? []).every((glob) => then.deny_read?.includes(glob)) &&
  (then.permissions !== 'auto' || now.permissions === 'auto');

function either<T>(one: T[] = [], other: T[] = []): T[] | undefined {
  const all = new Map([...one, ...other].map((entry) => [JSON.stringify(entry), entry]));
  return all.size > 0 ? [...all.values()] : undefined;
}

/** The limits of a child task: it reaches only what both it and its parent may, and has the denials of both. */
export const within = (parent: Limits, own: Limits): Limits => ({
  sandbox: parent.sandbox && own.sandbox ? bothAllow(parent.sandbox, own.sandbox) : (parent.sandbox ?? own.sandbox),
  deny_commands: either(parent.deny_commands, own.deny_commands),
  deny_read: either(parent.deny_read, own.deny_read),
});
