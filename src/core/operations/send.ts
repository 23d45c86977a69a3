import * as v from 'valibot';
import { resolveWorker, type SessionOptions } from '../services/resolve-worker.ts';
import { DEFAULT_SESSION } from '../services/sessions.ts';
import { idempotencyKeyOf, submit } from '../services/submission.ts';
import type { TaskView } from '../views/schemas.ts';
import { collectNewTask } from './collect.ts';
import { DEFAULT_WAIT_S, id, requestId, taskText, timeoutSeconds, waitSeconds } from './fields.ts';
import { blocking, type Call, OWNER, operation } from './operation.ts';

export const send = operation(
  OWNER,
  {
    message: taskText,
    session: v.optional(v.pipe(id, v.description('A worker from bridge_spawn.')), DEFAULT_SESSION),
    wait_s: waitSeconds(DEFAULT_WAIT_S),
    timeout_s: timeoutSeconds,
    request_id: requestId,
  },
  sendTo,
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
