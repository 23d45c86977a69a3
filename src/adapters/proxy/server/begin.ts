// Takes a call as far as the start of its answer: the budget, a slot at the gateway, and the retries.

import { MODEL_FAULTS } from '../../../core/model/answers.ts';
import type { Delay } from '../../../core/model/records/task.ts';
import { failure, isAtWork } from '../../../core/model/task.ts';
import type { Gateway } from '../../../core/policy/guard.ts';
import { APIS } from '../apis/index.ts';
import type { Json } from '../translation.ts';
import type { Relayed } from '../upstream.ts';
import { charge, describe, failTask, giveUp, isWork, type ModelCall } from './call.ts';
import { budgetSpent } from './refusals.ts';
import { REPEATING, STUCK } from './repeats.ts';
import { type Answered, type GatewayFailure, GaveUp, withRetries } from './retries.ts';

export type Begun = Answered<Relayed>;

const hostOf = ({ url }: Gateway): string => new URL(url).host;

/** The request, with what the model must be told of its last answer or of its repeats. */
async function withNotice(call: ModelCall): Promise<Json> {
  const { body, task, client, core } = call;
  const api = APIS[call.api];
  if (!isAtWork(task) || !isWork(call)) return body;
  const repeating = client.repeats.judge(task.id, api.lastExchange(body), core.clock.now());
  if (repeating === 'fail') throw await failTask(call, STUCK);
  const { fault } = task.progress;
  const notice = repeating ? REPEATING : fault && MODEL_FAULTS[fault.kind].notice;
  return notice ? api.withNotice(body, `[bridged] ${notice}`) : body;
}

/** A task shows the delay of its oldest call that has one. Nothing waits for the commit. */
function showDelay(
  { core, client, self, ledger, isOptional }: ModelCall,
  delay: Omit<Delay, 'since'> | undefined,
): void {
  if (isOptional || (!delay && !self.delay)) return;
  self.delay = delay && { ...delay, since: self.delay?.since ?? core.clock.now() };
  const shown = [...client.calls].find((one) => one.taskId === self.taskId && one.delay)?.delay;
  ledger.showDelay(shown).catch((error) => core.log.warn({ err: error }, 'could not record a delay'));
}

function showFailure(call: ModelCall, failed: GatewayFailure): void {
  const { kind, status } = failed.failure;
  // Not the provider's words, which may quote the prompt.
  call.core.log.warn({ task_id: call.task?.id, gateway: hostOf(failed.gateway), kind, status }, 'a model call failed');
  showDelay(call, { reason: kind === 'rate_limited' ? kind : 'gateway_error', message: describe(failed) });
}

async function acquireSlot(call: ModelCall, gateway: Gateway): Promise<() => void> {
  const release = await call.concurrency.acquire(gateway.url, call.self.signal, (limit) =>
    showDelay(call, {
      reason: 'gateway_busy',
      message: `${hostOf(gateway)} has its max_concurrent of ${limit} in flight.`,
    }),
  );
  if (call.self.delay?.reason === 'gateway_busy') showDelay(call, undefined);
  return release;
}

async function attempt(call: ModelCall, body: Json, gateway: Gateway): Promise<Relayed> {
  const { api, headers, client, ledger } = call;
  const { signal } = call.self;
  const spent = await ledger.budgetRefusal();
  if (spent && !call.isOptional) await ledger.fail(failure('budget_exceeded', spent));
  if (spent) throw budgetSpent(APIS[api]);
  signal.throwIfAborted();
  const { reasoning } = client;
  return call.upstream.ask({
    gateway,
    api,
    body,
    headers,
    signal,
    reasoning,
    onLost: (answer) => charge(call, gateway, answer),
  });
}

/** Throws a `Refusal` if no gateway will answer. */
export async function begin(call: ModelCall): Promise<Begun> {
  const { core, pauses, gateways } = call;
  const body = await withNotice(call);
  let firstFailure: GatewayFailure | undefined;
  try {
    const begun = await withRetries(core.clock, pauses, {
      gateways,
      retryForMs: call.isOptional ? 0 : call.retryForMs,
      signal: call.self.signal,
      acquireSlot: (gateway) => acquireSlot(call, gateway),
      attempt: (gateway) => attempt(call, body, gateway),
      onFailure(failed) {
        firstFailure ??= failed;
        showFailure(call, failed);
      },
    });
    if (firstFailure && begun.gateway !== gateways[0])
      call.ledger
        .warn(`The fallback at ${hostOf(begun.gateway)} was used.`, describe(firstFailure))
        .catch((error) => core.log.warn({ err: error }, 'could not record a warning'));
    return begun;
  } catch (error) {
    throw error instanceof GaveUp ? await giveUp(call, error.failures) : error;
  } finally {
    showDelay(call, undefined);
  }
}
