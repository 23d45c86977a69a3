// Launch steps that several agents share.

import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Launch } from '../../core/ports/run.ts';
import { BridgeError } from '../../core/util/errors.ts';
import { WORKER_RULES } from '../../core/views/prompts.ts';
import { type InstructionKind, readInstructions } from './conventions/instructions.ts';
import { instructionBytesFor, instructionsPrompt } from './conventions/prompt.ts';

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

/** The project's instructions, cut to fit the tier's window. */
export const projectInstructions = async (launch: Launch, own: InstructionKind): Promise<string> =>
  instructionsPrompt(await readInstructions(launch, own), instructionBytesFor(launch.tier.context_tokens));
