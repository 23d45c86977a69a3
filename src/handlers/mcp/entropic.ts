// Scripts written for Entropic's bridge parse these texts, so their words are a contract.

import manifest from '../../../package.json' with { type: 'json' };
import { delegate } from '../../core/operations/delegate.ts';
import { askSession, askStatus, clearConversation, describeConversation } from '../../core/operations/entropic.ts';
import type { Operation } from '../../core/operations/operation.ts';
import { type Problem, withHint } from '../../core/util/errors.ts';
import { PAGE_BYTES, paged } from '../../core/views/paging.ts';
import type { TaskView } from '../../core/views/schemas.ts';
import { ADDS, ENDS, type Input, READS, type Tool, toolResult } from './tool.ts';

interface Said {
  text: string;
  isError?: boolean;
}

const refusalText = (problem: Problem): string =>
  `error: ${problem.code === 'unknown_task' ? 'unknown task_id' : withHint(problem)}`;

function entropicTool<Output extends object>(
  tool: Omit<Tool, 'operation'> & { operation: Operation<Output> },
  say: (output: Output, input: Input) => Said,
): Tool {
  return {
    ...tool,
    unlistedOverHttp: true,
    unpaged: true,
    answer(output, input) {
      const { text, isError } = say(output as Output, input);
      return toolResult('task_id' in output ? paged(output as TaskView, { bytes: PAGE_BYTES }) : output, text, isError);
    },
    refusalText,
  };
}

function causeOf({ error, result }: TaskView): string | undefined {
  return error && `${error.code}: ${error.code === 'worker_failed' ? result : error.message}`;
}

function sayAnswer(task: TaskView, { async, wait_s }: Input): Said {
  if (async === true || (!task.finished_at && !task.question && wait_s !== undefined))
    return { text: `async task started: ${task.task_id}` };
  if (task.status === 'done') return { text: task.result ?? '' };
  if (task.question) {
    const { id, text } = task.question;
    return {
      text: `error: needs_input: call bridge_answer for task ${task.task_id} and question ${id}: ${text}`,
      isError: true,
    };
  }
  const going = `the wait is over, and the task goes on. Ask entropic.ask_status for ${task.task_id}`;
  return { text: `error: ${causeOf(task) ?? (task.finished_at ? 'cancelled' : going)}`, isError: true };
}

export const ENTROPIC_TOOLS: Tool[] = [
  {
    name: 'entropic.delegate',
    description: 'The same as bridge_delegate.',
    operation: delegate,
    annotations: ADDS,
    listedFor: 'delegators',
    unlistedOverHttp: true,
    // Entropic's clients read the echo from the top of the text.
    answer: (output) =>
      toolResult(output, JSON.stringify({ ...(output as { delegation: object }).delegation, ...output })),
    refusalText,
  },
  entropicTool(
    {
      name: 'entropic.ask',
      description:
        'Give a worker a prompt and get its reply, or with `async` a task id. A new `session` starts a worker.',
      operation: askSession,
      annotations: ADDS,
      streams: true,
    },
    sayAnswer,
  ),
  entropicTool(
    {
      name: 'entropic.ask_status',
      description: "Read an async ask's status and phase, and its result or error.",
      operation: askStatus,
      annotations: READS,
    },
    (task) => {
      const { status, phase, result } = task;
      return { text: JSON.stringify({ status, phase, result: task.error ? undefined : result, error: causeOf(task) }) };
    },
  ),
  entropicTool(
    {
      name: 'entropic.status',
      description: 'Describe a session.',
      operation: describeConversation,
      annotations: READS,
    },
    ({ messages, busy, queue_depth }) => ({
      text: `bridged ${manifest.version}\nmessages: ${messages}\nbusy: ${busy}\nqueue_depth: ${queue_depth}`,
    }),
  ),
  entropicTool(
    {
      name: 'entropic.context_clear',
      description: "Cancel a session's unfinished tasks, and start a new conversation.",
      operation: clearConversation,
      annotations: ENDS,
    },
    (_, { session }) => ({ text: `conversation cleared${session ? ` for session '${session}'` : ''}` }),
  ),
  entropicTool(
    {
      name: 'entropic.context_count',
      description: "Count the prompts and replies of a session's conversation.",
      operation: describeConversation,
      annotations: READS,
    },
    ({ messages }) => ({ text: String(messages) }),
  ),
];
