import * as v from 'valibot';
import { resolveWorker, type SessionOptions } from '../services/resolve-worker.ts';
import { DEFAULT_SESSION } from '../services/sessions.ts';
import { idempotencyKeyOf, submit } from '../services/submission.ts';
import { BridgeError } from '../util/errors.ts';
import type { TaskView } from '../views/schemas.ts';
import { collectNewTask } from './collect.ts';
import { DEFAULT_WAIT_S, id, requestId, taskText, timeoutSeconds, waitSeconds } from './fields.ts';
import { ANYONE, blocking, type Call, OWNER, operation } from './operation.ts';
import { steer } from './steer.ts';

const sessionName = v.pipe(id, v.description('From bridge_spawn.'));

export const send = operation(
  OWNER,
  {
    message: taskText,
    session: v.optional(sessionName, DEFAULT_SESSION),
    wait_s: waitSeconds(DEFAULT_WAIT_S),
    timeout_s: timeoutSeconds,
    request_id: requestId,
  },
  sendTo,
);

/** `send` and `steer` as one, since each tool costs the lead's context. */
export const sendOrSteer = operation(
  ANYONE,
  {
    message: taskText,
    session: v.optional(sessionName, DEFAULT_SESSION),
    task_id: v.optional(id),
    wait_s: waitSeconds(DEFAULT_WAIT_S),
    timeout_s: timeoutSeconds,
    request_id: requestId,
  },
  async (call, { task_id, session, timeout_s, ...common }) => {
    if (task_id === undefined) return send.call(call, { session, timeout_s, ...common });
    if (session !== DEFAULT_SESSION) throw new BridgeError('invalid_request', 'Give `task_id` or `session`, not both.');
    if (timeout_s !== timeoutSeconds.default)
      throw new BridgeError('invalid_request', '`timeout_s` is only for a new task, so it cannot go with `task_id`.');
    return steer.call(call, { task_id, ...common });
  },
);

interface Sending {
  message: string;
  session: string;
  wait_s: number;
  timeout_s: number;
  request_id?: string;
}

export function sendTo(
  call: Call,
  { message, session, wait_s, timeout_s, request_id }: Sending,
  options?: SessionOptions,
): Promise<TaskView> {
  return blocking(call, wait_s, async () => {
    const idempotency = idempotencyKeyOf(request_id, [
      session,
      message,
      timeout_s,
      ...(options ? [options.tier, options.cwd] : []),
    ]);
    const submission = { message, timeoutS: timeout_s, async: wait_s === 0, idempotency };
    return collectNewTask(
      call,
      await submit(call.core, session, submission, () => resolveWorker(call.core, session, options)),
      wait_s,
    );
  });
}
