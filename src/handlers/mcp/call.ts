import type { CallToolResult, ServerContext } from '@modelcontextprotocol/server';
import { declaresTasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { DEFAULT_WAIT_S } from '../../core/operations/fields.ts';
import type { Call } from '../../core/operations/operation.ts';
import { answer } from '../../core/operations/questions.ts';
import { readTask } from '../../core/operations/status.ts';
import { problemOf } from '../../core/util/errors.ts';
import { checkDepth } from '../../core/util/json.ts';
import { briefRefusal } from '../../core/views/brief.ts';
import type { TaskView } from '../../core/views/schemas.ts';
import { reportable } from '../context.ts';
import { callBriefly, isBrief, textResult } from './brief.ts';
import { waitsByDefault } from './input-schema.ts';
import { reportProgress } from './progress.ts';
import { CUT_SHORT, requestIdOf, TASK_MAKERS } from './resend.ts';
import { withStaleNotice } from './stale-config.ts';
import { handOff } from './tasks.ts';
import { type Input, type Tool, toolResult } from './tool.ts';

/** What `bridged mcp` says in its headers. */
export interface Timing {
  wait?: number;
  waited?: number;
}

function withDefaults(tool: Tool, given: Input, { wait = DEFAULT_WAIT_S, waited }: Timing, meta?: object): Input {
  const request_id = TASK_MAKERS.includes(tool.name) ? requestIdOf(tool.name, given, meta) : undefined;
  const input: Input = { ...(request_id && { request_id }), ...(waitsByDefault(tool) && { wait_s: wait }), ...given };
  return waited && typeof input.wait_s === 'number' ? { ...input, wait_s: Math.max(0, input.wait_s - waited) } : input;
}

async function callInFull(call: Call, tool: Tool, input: Input): ReturnType<typeof callBriefly> {
  const output = await tool.operation.call(tool.unpaged ? { ...call, pageBytes: undefined } : call, input);
  return { output, answer: () => tool.answer?.(output, input) ?? toolResult(output) };
}

async function answerCall(
  call: Call,
  tool: Tool,
  given: Input,
  context: ServerContext,
  timing: Timing,
): Promise<CallToolResult> {
  const handsOff = tool.handsOff && call.caller.role === 'owner' && declaresTasksExtension(context);
  const brief = isBrief(call) && !tool.answer;
  const run = brief ? callBriefly : callInFull;
  try {
    checkDepth(given, call.core.config.limits.json_depth);
    const input = withDefaults(tool, given, handsOff ? { ...timing, wait: 0 } : timing, context.mcpReq._meta);
    const called = await run(call, tool, input).catch((error) => {
      // The first try has closed the question, so only the wait is left.
      if (tool.operation !== answer || timing.waited === undefined || problemOf(error).code !== 'conflict') throw error;
      return run(call, { ...tool, operation: readTask }, { task_id: input.task_id, wait_s: input.wait_s });
    });
    const task = called.output as TaskView;
    if (handsOff && task.outcome !== 'needs_input' && (!task.finished_at || task.saving))
      return handOff(task, input.question_id);
    return withStaleNotice(call, tool, await called.answer());
  } catch (thrown) {
    const error = reportable(call.core, thrown);
    const refusal = brief
      ? textResult(briefRefusal(error), true)
      : toolResult({ error }, tool.refusalText?.(error), true);
    return withStaleNotice(call, tool, refusal);
  }
}

export async function callTool(
  call: Call,
  tool: Tool,
  input: Input,
  context: ServerContext,
  timing: Timing,
): Promise<CallToolResult> {
  const { core, noClientTimeout = false } = call;
  const { onOutput, stop } = reportProgress(core, context, tool, noClientTimeout, timing.waited);
  try {
    const result = await answerCall({ ...call, onOutput, signal: context.mcpReq.signal }, tool, input, context, timing);
    return core.waits.isClosed() ? { ...result, _meta: { [CUT_SHORT]: true } } : result;
  } finally {
    stop();
  }
}
