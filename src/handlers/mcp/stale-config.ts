import type { CallToolResult } from '@modelcontextprotocol/server';
import type { Call } from '../../core/operations/operation.ts';
import type { Problem } from '../../core/util/errors.ts';
import { sentences } from '../../core/util/text.ts';
import { type Tool, toolResult } from './tool.ts';

/** Tells a lead whose call was refused, or began some work, that the config file has changes which are not in use. */
export function withStaleNotice({ core, caller }: Call, tool: Tool, result: CallToolResult): CallToolResult {
  const isRelevant = caller.role === 'owner' && !tool.answer && (result.isError || tool.readsTiers);
  const notice = isRelevant && core.configFile?.staleNotice();
  if (!notice) return result;
  const output = result.structuredContent as { error?: Problem; warning?: string } | undefined;
  if (!output) return { ...result, content: [...result.content, { type: 'text', text: notice }] };
  // Claude Code and Codex show their model only `structuredContent`, so the notice must be inside it.
  const { error, warning } = output;
  return result.isError
    ? toolResult({ error: { ...error, hint: sentences(error?.hint, notice) } }, undefined, true)
    : toolResult({ ...output, warning: sentences(warning, notice) });
}
