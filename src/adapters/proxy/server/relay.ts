// Passes an answer on to the worker, and charges the call however it ends.

import { type AnswerVerdict, STOPPED } from '../../../core/model/answers.ts';
import { APIS } from '../apis/index.ts';
import type { ServerEvent } from '../events.ts';
import { eventOf } from '../exchange.ts';
import { GatewayError } from '../failure.ts';
import type { Begun } from './begin.ts';
import { charge, describe, giveUp, isWork, type ModelCall } from './call.ts';
import { brokenOff, type Refusal } from './refusals.ts';
import { type GatewayFailure, pauseAfterBreak } from './retries.ts';
import { eventStream } from './stream.ts';
import { verdictOn } from './verdict.ts';

/** Charges the call, and gives back its slot at the gateway. Only its first use counts. */
type Finish = (verdict?: AnswerVerdict) => Promise<void>;

function finisher(call: ModelCall, { gateway, result: { answer }, release }: Begun): Finish {
  const { core } = call;
  let finishing: Promise<void> | undefined;
  async function finish(verdict?: AnswerVerdict): Promise<void> {
    await charge(call, gateway, answer, verdict).catch((error) =>
      core.log.warn({ task_id: call.task?.id, err: error }, 'could not record usage'),
    );
    if (verdict && 'callsTools' in verdict && isWork(call)) call.client.repeats.answered(core.clock.now());
    release();
    call.self.end();
  }
  return (verdict) => (finishing ??= finish(verdict));
}

/** It is too late to retry, so the agent must ask again. That call waits, or goes to a fallback. */
async function afterBreak(call: ModelCall, failed: GatewayFailure, finish: Finish): Promise<Refusal> {
  const { kind } = failed.failure;
  const isOwn = failed.gateway === call.gateways[0];
  if (kind === 'overflow' || (isOwn && (kind === 'no_credit' || kind === 'bad_key'))) {
    await finish();
    return giveUp(call, [failed]);
  }
  const breaks = call.task?.progress?.fault?.count ?? 0;
  pauseAfterBreak(call.pauses, failed, call.core.clock.now(), call.gateways.length > 1 ? Infinity : breaks);
  await finish({ fault: { kind: 'broken', detail: describe(failed) } });
  return brokenOff(describe(failed));
}

/** The charge is committed before the answer's last event goes out, so the worker's next call is checked against it. */
async function* eventsOf(
  call: ModelCall,
  { gateway, result: { events, answer } }: Begun,
  finish: Finish,
): AsyncGenerator<ServerEvent> {
  const { self } = call;
  try {
    for await (const event of events) {
      if (answer.isOver) await finish(verdictOn(answer, call.body));
      yield event;
    }
    await finish(verdictOn(answer, call.body));
  } catch (error) {
    let refusal = brokenOff('bridged has ended this call.');
    if (error instanceof GatewayError && !self.signal.aborted) {
      refusal = await afterBreak(call, { gateway, failure: error.failure }, finish).catch(() => refusal);
    } else if (!self.signal.aborted) {
      call.core.log.warn({ task_id: call.task?.id, err: error }, 'could not pass on an answer');
      await finish({ fault: { kind: 'broken' } });
      self.abort();
    }
    await finish();
    yield eventOf(APIS[call.api].errorEvent(refusal.error));
  }
}

export async function relay(call: ModelCall, begun: Begun): Promise<Response> {
  const { core, self } = call;
  const finish = finisher(call, begun);
  // A worker that has stopped reading would never bring `eventsOf` to its end.
  const onAbort = (): void => void finish(call.closing.aborted ? { fault: STOPPED } : undefined);
  self.signal.addEventListener('abort', onAbort, { once: true });
  if (self.signal.aborted) onAbort();

  const events = eventsOf(call, begun, finish);
  if (begun.result.isStream) return eventStream(core.clock, events, APIS[call.api].keepAlive, self.abort);
  let body = '';
  for await (const { data } of events) body = data;
  return new Response(body, { headers: { 'content-type': 'application/json' } });
}
