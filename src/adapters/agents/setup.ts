// Launch steps that several agents share.

import { existsSync, statSync } from 'node:fs';
import { mkdir, readlink, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import type { Launch } from '../../core/ports/run.ts';
import { BridgeError } from '../../core/util/errors.ts';
import { matcherOf } from '../../core/util/globs.ts';
import { WORKER_RULES } from '../../core/views/prompts.ts';
import { andAbove } from '../config/directories.ts';
import { isWithin } from '../paths.ts';
import { openRegular, textOf } from '../untrusted-files.ts';

const MAX_OUTPUT_TOKENS = 32_000;

/** Some servers need the prompt plus the output limit to fit the window. */
export const outputLimitFor = (contextTokens: number): number =>
  Math.min(MAX_OUTPUT_TOKENS, Math.floor(contextTokens / 4));

/** The timeout of a permission hook, which waits for a person. It is about the longest that a timer allows. */
export const PERMISSION_TIMEOUT_S = 2_000_000;

export const systemPrompt = ({ tier }: Launch): string => [WORKER_RULES, tier.prompt].filter(Boolean).join('\n\n');

export function gatewayOf({ clearance: { gateway }, tier }: Launch): { url: string; token: string } {
  if (!gateway) throw new BridgeError('subscription_boundary', `${tier.agent} is never started without a gateway.`);
  return gateway;
}

export async function writePrivateFiles(files: Record<string, string>): Promise<void> {
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeFile(path, text, { mode: 0o600 });
  }
}

/** A sandbox leaves an empty `.git` where a worker must not make a repository. */
const isRepository = (folder: string): boolean =>
  existsSync(join(folder, '.git/HEAD')) || Boolean(statSync(join(folder, '.git'), { throwIfNoEntry: false })?.isFile());

/** The folder and those above it, as far as its repository's root, or else the file system's. */
export function upToRepository(folder: string): string[] {
  const upwards = andAbove(folder);
  const root = upwards.findIndex(isRepository);
  return root < 0 ? upwards : upwards.slice(0, root + 1);
}

/** Each AGENTS.md from the repository's root down to the folder. Agents ignore them along with the project's config. */
export function projectInstructions(folder: string): string[] {
  const upwards = upToRepository(folder);
  return (upwards.some(isRepository) ? upwards : [folder])
    .map((at) => join(at, 'AGENTS.md'))
    .filter((path) => existsSync(path))
    .reverse();
}

/** For a sandboxed worker, a link counts only if it leads to Markdown that the worker could read itself. */
export async function readInstructions({ run, worker, tier }: Launch, path: string): Promise<string> {
  const file = await openRegular(path);
  if (!run.sandbox) return textOf(file);
  // The open file's own path, since the link may change at any moment.
  const real = await readlink(`/proc/self/fd/${file.fd}`);
  const text = await textOf(file);
  const root = upToRepository(worker.cwd).find(isRepository) ?? worker.cwd;
  return isWithin(root, real) && real.endsWith('.md') && !matcherOf(tier.deny_read ?? [])(relative(root, real))
    ? text
    : '';
}
