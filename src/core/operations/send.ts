import * as v from 'valibot';
import { defaultTierName, requireTier } from '../config.ts';
import { stateOf } from '../desk.ts';
import { order } from '../orders.ts';
import type { Core } from '../ports.ts';
import { runnerFor } from '../runners.ts';
import { DEFAULT_SESSION, findSession, unknownSession } from '../sessions.ts';
import { retryOf, submit } from '../submission.ts';
import { readerOf } from '../transaction.ts';
import { follow } from './collect.ts';
import { DEFAULT_WAIT_S, id, requestId, taskText, timeoutSeconds, waitSeconds } from './fields.ts';
import { blocking, OWNER, operation } from './operation.ts';
import { dismissIfGone } from './workers.ts';

export const send = operation(
  OWNER,
  {
    message: taskText,
    session: v.optional(v.pipe(id, v.description('A worker from bridge_spawn.')), DEFAULT_SESSION),
    wait_s: waitSeconds(DEFAULT_WAIT_S),
    timeout_s: timeoutSeconds,
    request_id: requestId,
  },
  (call, { message, session, wait_s, timeout_s, request_id }) =>
    blocking(call, wait_s, async () => {
      const retry = retryOf(request_id, [session, message, timeout_s]);
      const submission = { message, timeoutS: timeout_s, async: wait_s === 0, retry };
      return follow(call, await submit(call.core, session, submission, () => workerFor(call.core, session)), wait_s);
    }),
);

/** What a caller that may start any session by naming it says of that session. */
export interface Wish {
  tier?: string;
  cwd?: string;
}

/** A worker that is not running goes past the runner first, so that a refusal reaches the caller and makes no task. */
export async function workerFor(core: Core, session: string, wish?: Wish): Promise<string> {
  const worker = await findSession(readerOf(core), session);
  const isLive = worker && !worker.provisional && stateOf(worker) !== 'gone';
  if (isLive && (wish?.tier ?? worker.tier) === worker.tier && (wish?.cwd ?? worker.cwd) === worker.cwd)
    return worker.name;
  if (!worker && !wish && session !== DEFAULT_SESSION) throw unknownSession(session);
  const name = worker?.name ?? session;
  const usual = name === DEFAULT_SESSION && !worker?.tierChosen ? defaultTierName(core.config) : undefined;
  const tier = requireTier(core.config, wish?.tier ?? usual ?? worker?.tier);
  const stays = worker && (worker.tier === tier.name || stateOf(worker) !== 'gone');
  const runner = stays ? worker.runner : await runnerFor(core, tier);
  if (worker && worker.runner !== runner) await dismissIfGone(core, worker);
  return order(core, runner, {
    kind: 'ensure',
    name,
    tier: tier.name,
    cwd: wish?.cwd,
    tierIsRequired: wish?.tier !== undefined,
  });
}
