import type { Tier } from './config.ts';

export type PermissionRequest =
  | { kind: 'bridge' }
  | { kind: 'read' | 'edit'; insideFolder: boolean }
  | { kind: 'command'; command: string }
  | { kind: 'other'; tool: string };

export type Verdict = { allow: true } | { allow: false; reason: string };

/** One word of a plain command: bare, or quoted with nothing in it that a shell would expand. */
const WORD = /[\w@%+=:,./*-]+|'[^']*'|"[^"$`\\!]*"/g;

/** The argv of one plain command. Anything that a shell could chain, redirect or expand into another gives none. */
function argvOf(command: string): string[] | undefined {
  const line = command.trim().replace(/ 2>&1$/, '');
  if (/[^ \0]/.test(line.replace(WORD, '\0')) || line.includes('\0')) return undefined;
  const words = line.match(new RegExp(`(?:${WORD.source})+`, 'g')) ?? [];
  return words.map((word) => word.replace(WORD, (part) => (/^['"]/.test(part) ? part.slice(1, -1) : part)));
}

const deny = (reason: string): Verdict => ({
  allow: false,
  reason: `Denied by bridged: ${reason}. Do without it, or say in your reply what you need.`,
});

export function decidePermission(tier: Tier | undefined, request: PermissionRequest): Verdict {
  if (request.kind === 'bridge') return { allow: true };
  if (!tier) return deny("this worker's tier is no longer in the config");
  if (request.kind === 'other') return deny(`tier "${tier.name}" may not use ${request.tool}`);
  if (request.kind === 'command') {
    const argv = argvOf(request.command);
    if (argv && tier.allow_commands.some((prefix) => prefix.every((word, at) => word === argv[at]))) {
      return { allow: true };
    }
    const allowed = tier.allow_commands.map((prefix) => prefix.join(' ')).join(', ') || 'none';
    return deny(`tier "${tier.name}" runs only its allow_commands (${allowed}), with no pipes, chains or redirection`);
  }
  if (request.kind === 'edit' && tier.permissions !== 'edits') {
    return deny(`tier "${tier.name}" has permissions: ${tier.permissions}, so it may not edit files`);
  }
  return request.insideFolder ? { allow: true } : deny("that path is protected, or outside the worker's folder");
}
