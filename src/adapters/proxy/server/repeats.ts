// Finds a model that goes round in circles: it makes calls that it has made before, and gets the same results.

import { createHash } from 'node:crypto';

/** Both counts must be reached, since reading a dozen files for a second time is no loop. */
const TELL_AT = { repeatsInARow: 3, timesMade: 3 };
const FAIL_AT = { repeatsInARow: 12, timesMade: 5 };
/** A call that took this long may have been waiting for something, which is no loop. */
const WAITING_MS = 5000;
const REMEMBERED = 200;

export const REPEATING =
  'You have made this same tool call before, and got the same result. Try something else, or call bridge_reply with status "failed" and the reason.';

export const STUCK =
  'The model is stuck: it kept making the same tool calls, with the same results, although it was told so.';

export interface Repeats {
  /** Takes the last calls and results of a request, and says what to do about them. */
  judge(taskId: string | undefined, exchange: unknown[], now: number): 'tell' | 'fail' | undefined;
  /** The model has answered, so its tools begin to run. */
  answered(now: number): void;
}

export function watchRepeats(): Repeats {
  let task: string | undefined;
  let seen: string[] = [];
  let inARow = 0;
  let answeredAt: number | undefined;
  return {
    answered(now) {
      answeredAt = now;
    },
    judge(taskId, exchange, now) {
      if (taskId !== task) [task, seen, inARow] = [taskId, [], 0];
      const since = answeredAt;
      answeredAt = undefined;
      // With no answer in between, the agent is only sending its request again.
      if (exchange.length === 0 || since === undefined) return undefined;
      const hash = createHash('sha256').update(JSON.stringify(exchange)).digest('base64');
      inARow = seen.includes(hash) && now - since < WAITING_MS ? inARow + 1 : 0;
      seen = [...seen.slice(1 - REMEMBERED), hash];
      const made = seen.filter((one) => one === hash).length;
      const isAt = ({ repeatsInARow, timesMade }: typeof TELL_AT): boolean =>
        inARow >= repeatsInARow && made >= timesMade;
      return isAt(FAIL_AT) ? 'fail' : isAt(TELL_AT) ? 'tell' : undefined;
    },
  };
}
