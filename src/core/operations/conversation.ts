// Operations on a session that the caller names, and that starts on first use.
import * as v from 'valibot';
import { stateOf } from '../desk.ts';
import { order } from '../orders.ts';
import { DEFAULT_SESSION, findSession } from '../sessions.ts';
import { retryOf, submit } from '../submission.ts';
import { readerOf } from '../transaction.ts';
import { collect, follow } from './collect.ts';
import { DEFAULT_WAIT_S, id, requestId, seconds, taskText, timeoutSeconds } from './fields.ts';
import { blocking, OWNER, operation } from './operation.ts';
import { workerFor } from './send.ts';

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
  (call, { prompt, async, session, tier, workspace, wait_s, timeout_s, request_id }) => {
    const name = session || DEFAULT_SESSION;
    const wait = async ? 0 : (wait_s ?? (call.patient ? Number.POSITIVE_INFINITY : DEFAULT_WAIT_S));
    return blocking(call, wait, async () => {
      const retry = retryOf(request_id, [name, prompt, timeout_s, tier, workspace]);
      const submission = { message: prompt, timeoutS: timeout_s, async: wait === 0, retry };
      const taskId = await submit(call.core, name, submission, () =>
        workerFor(call.core, name, { tier, cwd: workspace }),
      );
      // An async answer never shows a result, so it must not count as reading one.
      return async ? follow({ ...call, glances: true }, taskId, 0) : follow(call, taskId, wait);
    });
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

export const clearConversation = operation(OWNER, { session }, async ({ core }, input) => {
  const worker = await findSession(readerOf(core), input.session || DEFAULT_SESSION);
  if (worker) await order(core, worker.runner, { kind: 'clear', name: worker.name });
  return { session: input.session || DEFAULT_SESSION, cleared: true };
});
