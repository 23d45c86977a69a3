// Operations on a session that the caller names, and that starts on first use.
import * as v from 'valibot';
import { stateOf } from '../model/worker.ts';
import { DEFAULT_SESSION, findSession } from '../services/sessions.ts';
import { readerOf } from '../state/transaction.ts';
import { collect } from './collect.ts';
import { DEFAULT_WAIT_S, id, requestId, seconds, taskText, timeoutSeconds } from './fields.ts';
import { OWNER, operation } from './operation.ts';
import { sendTo } from './send.ts';
import { clear } from './workers.ts';

const session = v.optional(
  v.pipe(v.string(), v.maxLength(200), v.description('Any name. Leave it out for the default.')),
);

export const askSession = operation(
  OWNER,
  {
    prompt: taskText,
    async: v.optional(v.pipe(v.boolean(), v.description('Answer at once, with a task id.')), false),
    session,
    tier: v.optional(id),
    workspace: v.optional(
      v.pipe(
        v.string(),
        v.startsWith('/', 'must be an absolute path'),
        v.maxLength(4096),
        v.description('Its folder.'),
      ),
    ),
    wait_s: v.optional(seconds),
    timeout_s: timeoutSeconds,
    request_id: requestId,
  },
  (call, { prompt, async, session, tier, workspace, wait_s, ...rest }) => {
    const wait = async ? 0 : (wait_s ?? (call.noClientTimeout ? Number.POSITIVE_INFINITY : DEFAULT_WAIT_S));
    const sending = { ...rest, message: prompt, session: session || DEFAULT_SESSION, wait_s: wait };
    // An async answer never shows a result, so it must not count as reading one.
    return sendTo(async ? { ...call, skipMarkRead: true } : call, sending, { tier, cwd: workspace });
  },
);

export const askStatus = operation(OWNER, { task_id: id }, (call, { task_id }) => collect(call, task_id, 0));

export interface Conversation {
  session: string;
  /** Prompts and replies. */
  messages: number;
  busy: boolean;
  queue_depth: number;
}

/** A session that has not been used is an empty conversation. */
export const describeConversation = operation(OWNER, { session }, async ({ core }, input): Promise<Conversation> => {
  const name = input.session || DEFAULT_SESSION;
  const worker = await findSession(readerOf(core), name);
  return {
    session: worker?.name ?? name,
    messages: worker?.messages ?? 0,
    busy: worker !== undefined && (stateOf(worker) === 'busy' || worker.queue.length > 0),
    queue_depth: worker?.queue.length ?? 0,
  };
});

export const clearConversation = operation(OWNER, { session }, async (call, input) => {
  const session = input.session || DEFAULT_SESSION;
  if (await findSession(readerOf(call.core), session)) await clear.call(call, { session });
  return { session, cleared: true };
});
