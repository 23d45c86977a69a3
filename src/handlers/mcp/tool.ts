import type { CallToolResult, ToolAnnotations } from '@modelcontextprotocol/server';
import type { Operation } from '../../core/operations/operation.ts';
import type { Problem } from '../../core/util/errors.ts';

export type Input = Record<string, unknown>;

export interface Tool {
  name: string;
  description: string;
  operation: Operation<object>;
  annotations: ToolAnnotations;
  /** The tool can still be called over HTTP. Leaving it unlisted saves the lead's context. */
  unlistedOverHttp?: true;
  /** `delegators` are callers with a tier to delegate to. `creators` are those, plus the owner. */
  listedFor?: 'delegators' | 'creators';
  /** What a worker is shown, where it may use only a part of the tool. */
  forWorkers?: Pick<Tool, 'description' | 'operation'>;
  /** The operation returns long texts whole. */
  unpaged?: true;
  /** The worker's output is sent as its progress. */
  streams?: true;
  /** It answers with a task, which a client that has the Tasks extension follows by itself. */
  handsOff?: true;
  /** It begins work, under a tier of the config. */
  readsTiers?: true;
  /** By default, the output as JSON. A tool with an answer of its own is never brief. */
  answer?(output: object, input: Input): CallToolResult;
  refusalText?(problem: Problem): string;
}

export const READS = { readOnlyHint: true };
export const ADDS = { destructiveHint: false };
export const ENDS = { destructiveHint: true, idempotentHint: true };

export const toolResult = (output: object, text = JSON.stringify(output), isError?: boolean): CallToolResult => ({
  content: [{ type: 'text', text }],
  structuredContent: output as Input,
  isError,
});
