import * as v from 'valibot';
import { DEFAULT_SESSION } from '../sessions.ts';
import type { TaskView } from '../shapes.ts';
import { type Wish, workerFor } from '../standing.ts';
import { retryOf, submit } from '../submission.ts';
import { follow } from './collect.ts';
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
  wish?: Wish,
): Promise<TaskView> {
  return blocking(call, wait_s, async () => {
    const retry = retryOf(request_id, [session, message, timeout_s, ...(wish ? [wish.tier, wish.cwd] : [])]);
    const submission = { message, timeoutS: timeout_s, async: wait_s === 0, retry };
    return follow(
      call,
      await submit(call.core, session, submission, () => workerFor(call.core, session, wish)),
      wait_s,
    );
  });
}
