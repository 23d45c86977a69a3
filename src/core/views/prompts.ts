import type { FileReference } from '../model/records/delegation.ts';
import { withoutWhitespace } from '../util/text.ts';
/** What a host is asked to send: a task's `text`, its `news`, both, or with neither, a reminder of it. */
export interface Prompt {
  taskId: string;
  generation: number;
  text?: string;
  news?: string;
  /** The model calls that the task has left. */
  turnsLeft?: number;
}

export const WORKER_RULES = `You are a worker for another agent, which cannot see your screen or your messages.
Each task comes as a line that starts with "[bridged] task" and its id. Its text follows that line, or else bridge_status gives it. A new task means that every earlier one is over, finished or not.
Do the task, then call bridge_reply once, with that task_id and your complete result. If you cannot do it, reply with status "failed" and the reason.
Whoever gave you the task may add to it while you work. That comes as "[bridged] news" with your task's id, after a tool's result or in the refusal of your reply. Follow it as you do the task.
If you need a decision, call bridge_ask. If a question or a task that you delegated is still open, end your turn without replying: you will be woken with the outcome.`;

const CONTEXT_HEADING = 'Context. Read these files first:';
const DELIVERY = 'bridge_status has its text. Finish with bridge_reply.';
const REMINDER = 'still open. Finish with bridge_reply.';
const NEWS = 'bridge_status has news. Finish with bridge_reply.';

/** The only thing ever typed into a terminal. Nothing in it comes from a caller. */
export const lineOf = ({ taskId, generation, text, news }: Prompt): string =>
  `[bridged] task ${taskId} #${generation}: ${text === undefined ? (news === undefined ? REMINDER : NEWS) : DELIVERY}`;

export interface TypedLine {
  taskId: string;
  generation: number;
  /** False when anything else came with it, such as a person's draft. */
  alone: boolean;
}

/** Finds our line in a prompt or an input box. White space is ignored, since a terminal wraps it. */
export function findLine(typed: string): TypedLine | undefined {
  const text = withoutWhitespace(typed);
  const [, taskId, digits] = /\[bridged\]task([\w-]+)#(\d+):/.exec(text) ?? [];
  if (!taskId) return undefined;
  const generation = Number(digits);
  const forms = [{}, { text: '' }, { news: '' }].map((form) => lineOf({ taskId, generation, ...form }));
  return { taskId, generation, alone: forms.some((form) => withoutWhitespace(form) === text) };
}

/** Whether a message of a conversation holds one of bridged's prompts. */
export const hasPrompt = (message: string): boolean => /^\[bridged\] task [\w-]{36}/m.test(message);

export const reminderOf = (taskId: string): string =>
  `[bridged] task ${taskId} is still open, and only bridge_reply ends it. Finish the work and call bridge_reply with this task_id, or with status "failed" and the reason. If you have called it already, call it again.`;

/** The text between markers, so that nothing trims it, or the way to fetch it where it cannot travel whole. */
function briefOf(taskId: string, text: string, carried: boolean): string {
  if (carried) {
    return `[bridged] task ${taskId}: do what stands between the markers, then call bridge_reply with this task_id.\n--- begin task ---\n${text}\n--- end task ---`;
  }
  return `[bridged] task ${taskId}: read its \`message\` with bridge_status {"task_id": "${taskId}", "limit": 50000}, and go on from \`next_offset\` while there is one. Do the task, then call bridge_reply with this task_id.`;
}

/** Says whether a text would reach the model unchanged. */
type Carries = (text: string) => boolean;

/** Whether `bodyOf` holds the news itself, and not only the way to fetch it. */
export const holdsNews = ({ text = '', news }: Pick<Prompt, 'text' | 'news'>, carries: Carries): boolean =>
  news !== undefined && carries(text + news);

/** News for a worker in the middle of a turn. With no text, it gives the way to fetch it. */
export const newsOf = (taskId: string, text: string | undefined): string =>
  `[bridged] news of task ${taskId}:\n${text ?? fetchNews(taskId)}`;

const fetchNews = (taskId: string): string =>
  `Read its \`news\` with bridge_status {"task_id": "${taskId}", "limit": 50000}, and go on from \`next_offset\` while there is one.`;

/** What the model is to read. */
export function bodyOf({ taskId, text, news }: Omit<Prompt, 'generation'>, carries: Carries): string {
  const brief = text === undefined ? undefined : briefOf(taskId, text, carries(text));
  if (news === undefined) return brief ?? reminderOf(taskId);
  const opening = brief ?? `[bridged] task ${taskId} goes on. When it is done, call bridge_reply with this task_id.`;
  return `${opening}\n${holdsNews({ text, news }, carries) ? news : fetchNews(taskId)}`;
}

/** A child's first prompt. With no context it is the task, and nothing else. */
export function firstPromptOf(task: string, context: FileReference[]): string {
  const entries = context.map(
    ({ path, lines, note }) => `- ${path}${lines ? ` (lines ${lines})` : ''}${note ? `: ${note}` : ''}`,
  );
  return entries.length ? `${CONTEXT_HEADING}\n${entries.join('\n')}\n\n${task}` : task;
}

/** The caller's own words in a first prompt. */
export const withoutContext = (prompt: string): string =>
  prompt.startsWith(CONTEXT_HEADING) ? prompt.slice(prompt.indexOf('\n\n') + 1) : prompt;
