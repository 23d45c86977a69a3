// Calls a tool for an owner that gets brief answers. A brief text is paged as a whole, so tasks are read unpaged.

import type { CallToolResult } from '@modelcontextprotocol/server';
import * as v from 'valibot';
import { actOnChanges } from '../../core/operations/changes.ts';
import { id, pageFields } from '../../core/operations/fields.ts';
import { type Call, parseInput } from '../../core/operations/operation.ts';
import { readTask, status } from '../../core/operations/status.ts';
import { wait } from '../../core/operations/wait.ts';
import { isApplied, withShortDiff } from '../../core/services/task-views.ts';
import { briefAction, briefDiff, briefList, briefSession, briefTask, briefWait } from '../../core/views/brief.ts';
import { PAGE_BYTES, type Page } from '../../core/views/paging.ts';
import type { DiffView, SessionView, TaskList, TaskView } from '../../core/views/schemas.ts';
import type { Input, Tool } from './tool.ts';

const PAGE = v.object(pageFields);
const TASK = v.object({ task_id: id });
/** Leaves room for the line that tells how to read on. */
const TEXT_BYTES = PAGE_BYTES - 100;

export const isBrief = ({ core, caller }: Call): boolean =>
  caller.role === 'owner' && core.config.mcp.answers === 'brief';

/** Claude Code and Codex would show their model `structuredContent` in place of the text. */
export const textResult = (text: string, isError?: true): CallToolResult => ({
  content: [{ type: 'text', text }],
  isError,
});

export const sayTask = async (call: Call, task: TaskView, page?: Page): Promise<CallToolResult> =>
  textResult(briefTask(await withShortDiff(call.core, task), page));

async function sayWait(call: Call, { tasks }: TaskList): Promise<CallToolResult> {
  const { text, read } = briefWait(await Promise.all(tasks.map((task) => withShortDiff(call.core, task))));
  // Reading a task marks it as read. One that has expired during the wait needs no mark.
  await Promise.allSettled(read.map((task_id) => readTask.call(call, { task_id })));
  return textResult(text);
}

export async function callBriefly(
  call: Call,
  { operation }: Tool,
  input: Input,
): Promise<{ output: object; answer(): CallToolResult | Promise<CallToolResult> }> {
  const readsTask = operation === status && Boolean(input.task_id) && !input.diff;
  const page = readsTask ? parseInput(PAGE, input) : undefined;
  const wasApplied = operation === actOnChanges && (await isApplied(call.core, parseInput(TASK, input).task_id));
  const output = await operation.call(
    {
      ...call,
      pageBytes: operation === status && !readsTask ? TEXT_BYTES : undefined,
      skipMarkRead: operation === wait,
    },
    readsTask ? { ...input, offset: undefined, limit: undefined } : input,
  );
  function answer(): CallToolResult | Promise<CallToolResult> {
    if (operation === wait) return sayWait(call, output as TaskList);
    if (operation === actOnChanges) return textResult(briefAction(output as TaskView, wasApplied));
    if ('task_id' in output) return sayTask(call, output as TaskView, page);
    if ('tasks' in output) return textResult(briefList(output as TaskList));
    return textResult('diff' in output ? briefDiff(output as DiffView) : briefSession(output as SessionView));
  }
  return { output, answer };
}
