import type { Rules } from '../model/records/rules.ts';

export type PermissionRequest =
  | { kind: 'bridge' }
  | { kind: 'read' | 'edit'; insideFolder: boolean; what: string }
  | { kind: 'command'; command: string }
  | { kind: 'other'; what: string };

export type Verdict = { allow: true } | { allow: false; reason: string };

/** One word of a plain command: bare, or quoted with nothing in it that a shell would expand. */
const WORD = /[\w@%+=:,./*-]+|'[^']*'|"[^"$`\\!]*"/g;

/** The argv of one plain command. Anything that a shell could chain, redirect or expand into another has none. */
function argvOf(command: string): string[] | undefined {
  const line = command.trim().replace(/ 2>&1$/, '');
  if (/[^ \0]/.test(line.replace(WORD, '\0')) || line.includes('\0')) return undefined;
  const words = line.match(new RegExp(`(?:${WORD.source})+`, 'g')) ?? [];
  return words.map((word) => word.replace(WORD, (part) => (/^['"]/.test(part) ? part.slice(1, -1) : part)));
}

export const denial = (reason: string): Verdict & { allow: false } => ({
  allow: false,
  reason: `Denied by bridged: ${reason}. Do without it, or say in your reply what you need.`,
});

const ALLOW: Verdict = { allow: true };

/** Returns the tier's verdict, or nothing if the owner must be asked. */
export function decidePermission(tier: Rules, request: PermissionRequest): Verdict | undefined {
  if (request.kind === 'bridge' || tier.permissions === 'auto') return ALLOW;
  if (request.kind === 'other') return undefined;
  if (request.kind === 'command') {
    const argv = argvOf(request.command);
    return argv && tier.allow_commands.some((prefix) => prefix.every((word, at) => word === argv[at]))
      ? ALLOW
      : undefined;
  }
  if (request.kind === 'edit' && tier.permissions === 'read_only') return denial(`tier "${tier.name}" is read-only`);
  return request.insideFolder && (request.kind === 'read' || tier.permissions === 'edits') ? ALLOW : undefined;
}

/** What the owner is asked. */
export function describeRequest(request: PermissionRequest): string {
  if (request.kind === 'command') return `Run: ${request.command}`;
  return request.kind === 'bridge'
    ? 'Use bridged'
    : `${{ read: 'Read', edit: 'Edit', other: 'Use' }[request.kind]}: ${request.what}`;
}
