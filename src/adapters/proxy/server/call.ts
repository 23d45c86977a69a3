// One model call of a worker: the budget, the turn at the gateway, the retries, the answer and the charge.

import type { ModelApi } from '../../../core/config/agents.ts';
import { type AnswerVerdict, MODEL_FAULTS, STOPPED } from '../../../core/model/answers.ts';
import type { Delay, Task } from '../../../core/model/records/task.ts';
import { failure, isAtWork } from '../../../core/model/task.ts';
import type { Gateway } from '../../../core/policy/guard.ts';
import type { Core } from '../../../core/ports/core.ts';
import { type Answer, newAnswer, tokensOf } from '../answer.ts';
import { APIS } from '../apis/index.ts';
import type { ServerEvent } from '../events.ts';
import { GatewayError } from '../failure.ts';
import { costOf } from '../prices.ts';
import { describeFailure, remedyFor } from '../remedies.ts';
import type { Json } from '../translation.ts';
import type { Relayed, Upstream } from '../upstream.ts';
import type { CallInFlight, Client } from './clients.ts';
import type { Concurrency } from './concurrency.ts';
import type { Ledger } from './ledger.ts';
import { invalid, overflow, Refusal, stopped } from './refusals.ts';
import { REPEATING } from './repeats.ts';
import { GaveUp, isPassing, type Pauses, type Setback, withRetries } from './retries.ts';
import { eventStream } from './stream.ts';
import { verdictOn } from './verdict.ts';

/** What all calls share. */
export interface Shared {
  core: Core;
  concurrency: Concurrency;
  pauses: Pauses;
  /** Aborted when the daemon stops. */
  closing: AbortSignal;
}

export interface ModelCall extends Shared {
  api: ModelApi;
  body: Json;
  headers: Headers;
  /** The task that the worker has now. */
  task?: Task;
  /** The agent does without its answer, as with a title. It is not retried, and cannot fail or delay the task. */
  isOptional: boolean;
  gateways: Gateway[];
  retryForMs: number;
  upstream: Upstream;
  client: Client;
  ledger: Ledger;
  /** This call's entry in `client.calls`. */
  self: CallInFlight;
  signal: AbortSignal;
}

/** An answer that has begun. `release` gives back its turn at the gateway. */
type Begun = Relayed & { gateway: Gateway; release(): void };

const FAILED = 'bridged has ended this task, since its model cannot be used.';

/** Only such a call's answer can become the task's result. */
const isWork = ({ api, body, headers, isOptional }: ModelCall): boolean =>
  !isOptional && APIS[api].isMainLoop(body, headers);

/** The request, with what the model must be told of its last answer or of its repeats. */
async function withNotice(call: ModelCall): Promise<Json> {
  const { body, task, client, core } = call;
  const api = APIS[call.api];
  if (!isAtWork(task) || !isWork(call)) return body;
  const repeating = client.repeats.judge(task.id, api.lastExchange(body), core.clock.now());
  if (repeating === 'fail') {
    const cause =
      'The model is stuck: it kept making the same tool calls, with the same results, although it was told so.';
    await call.ledger.fail(failure('model_error', cause));
    throw stopped(api, FAILED);
  }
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

async function requireBudget({ ledger, api, isOptional }: ModelCall): Promise<void> {
  const spent = await ledger.spentBudget();
  if (!spent) return;
  if (!isOptional) await ledger.fail(failure('budget_exceeded', spent));
  throw stopped(APIS[api], 'The budget is spent.');
}

async function charge(call: ModelCall, gateway: Gateway, answer: Answer, verdict?: AnswerVerdict): Promise<void> {
  const { core, body } = call;
  const { estimated, ...tokens } = tokensOf(answer, body);
  const model = gateway.model ?? (typeof body.model === 'string' ? body.model : undefined);
  const cost_usd = await costOf({ ...gateway, model }, tokens, answer.reportedUsd, core.clock.now());
  const { input: input_tokens, output: output_tokens, cached: cached_tokens } = tokens;
  const spent = { turns: 1, input_tokens, output_tokens, cached_tokens, cost_usd, estimated };
  await call.ledger.charge(gateway, spent, isWork(call) ? verdict : undefined);
}

async function attempt(call: ModelCall, body: Json, gateway: Gateway): Promise<Begun> {
  const { api, headers, signal, client, self } = call;
  const release = await call.concurrency.acquire(gateway.url, signal, (limit) => {
    const message = `${new URL(gateway.url).host} has its max_concurrent of ${limit} in flight.`;
    showDelay(call, { reason: 'gateway_busy', message });
  });
  try {
    if (self.delay?.reason === 'gateway_busy') showDelay(call, undefined);
    await requireBudget(call);
    signal.throwIfAborted();
    const relayed = await call.upstream
      .ask({ gateway, api, body, headers, signal, reasoning: client.reasoning })
      .catch(async (error) => {
        // The gateway has the prompt, and may bill for it.
        if (signal.aborted) await charge(call, gateway, newAnswer());
        throw error;
      });
    return { ...relayed, gateway, release };
  } catch (error) {
    release();
    throw error;
  }
}

const describe = ({ gateway, failure }: Setback): string => describeFailure(gateway.url, failure);

/** Does what a failure calls for once no retry is left, and returns what to tell the worker. */
async function giveUp(call: ModelCall, setbacks: GaveUp['setbacks']): Promise<Refusal> {
  const [first] = setbacks;
  const { kind, status = 400, words, contextTokens } = first.failure;
  const remedy = remedyFor(first.failure, first.gateway.tokenEnv);
  if (call.isOptional) return stopped(APIS[call.api], 'The gateway did not answer this call.');
  // The agent may do without what was refused: Claude Code drops features until a gateway takes its request.
  if (kind === 'refused') return invalid(status === 413 ? 413 : 400, words);
  if (kind === 'overflow') {
    if (isWork(call)) await call.ledger.noteAnswer({ fault: { kind, detail: `${describe(first)} ${remedy}` } });
    return overflow(contextTokens);
  }
  const opening = isPassing(first.failure)
    ? [`No gateway could answer within retry_for, ${call.retryForMs / 1000} s.`]
    : [];
  await call.ledger.fail(failure('model_error', [...opening, ...setbacks.map(describe), remedy].join(' ')));
  return stopped(APIS[call.api], FAILED);
}

async function begin(call: ModelCall): Promise<Begun> {
  const { core, pauses, gateways, retryForMs, signal } = call;
  const body = await withNotice(call);
  let firstSetback: Setback | undefined;
  try {
    const begun = await withRetries(core.clock, pauses, {
      gateways,
      retryForMs: call.isOptional ? 0 : retryForMs,
      signal,
      attempt: (gateway) => attempt(call, body, gateway),
      onSetback(setback) {
        firstSetback ??= setback;
        const { kind, status } = setback.failure;
        // Not the provider's words, which may quote the prompt.
        core.log.warn(
          { task_id: call.task?.id, gateway: new URL(setback.gateway.url).host, kind, status },
          'a model call failed',
        );
        showDelay(call, { reason: kind === 'rate_limited' ? kind : 'gateway_error', message: describe(setback) });
      },
    });
    if (firstSetback && begun.gateway !== gateways[0])
      call.ledger
        .warn(`The fallback at ${new URL(begun.gateway.url).host} was used.`, describe(firstSetback))
        .catch((error) => core.log.warn({ err: error }, 'could not record a warning'));
    return begun;
  } catch (error) {
    throw error instanceof GaveUp ? await giveUp(call, error.setbacks) : error;
  } finally {
    showDelay(call, undefined);
  }
}

/** What to tell a worker whose answer failed after it had begun. It is too late to retry, so the agent asks again. */
async function breakOff(
  call: ModelCall,
  { gateway }: Begun,
  error: unknown,
  settle: (verdict?: AnswerVerdict) => Promise<void>,
): Promise<Refusal> {
  if (!(error instanceof GatewayError) || call.signal.aborted) throw error;
  const setback = { gateway, failure: error.failure };
  if (!['no_credit', 'bad_key', 'overflow'].includes(error.failure.kind)) {
    await settle({ fault: { kind: 'broken', detail: describe(setback) } });
    return new Refusal(502, { type: 'api_error', message: describe(setback) });
  }
  await settle();
  return giveUp(call, [setback]);
}

/** Resolves to the response once the answer has begun. `onEnd` is called when the call has been charged. */
export async function answerCall(call: ModelCall, onEnd: () => void): Promise<Response> {
  const { core, signal, client, self } = call;
  const api = APIS[call.api];
  const begun = await begin(call).catch((error) => {
    onEnd();
    throw error;
  });
  const { answer, gateway } = begun;

  let settling: Promise<void> | undefined;
  const settle = (verdict?: AnswerVerdict): Promise<void> =>
    (settling ??= charge(call, gateway, answer, verdict)
      .catch((error) => core.log.warn({ task_id: call.task?.id, err: error }, 'could not record usage'))
      .finally(() => {
        if (verdict && 'callsTools' in verdict && isWork(call)) client.repeats.answered(core.clock.now());
        begun.release();
        onEnd();
      }));
  // A worker that has stopped reading would never see the abort.
  const onAbort = (): void => void settle(call.closing.aborted ? { fault: STOPPED } : undefined);
  signal.addEventListener('abort', onAbort, { once: true });
  if (signal.aborted) onAbort();

  /** The charge is committed before the answer's last event goes out, so the worker's next call is checked against it. */
  async function* relay(): AsyncGenerator<ServerEvent> {
    try {
      for await (const event of begun.events) {
        if (answer.isOver) await settle(verdictOn(answer));
        yield event;
      }
      await settle(verdictOn(answer));
    } catch (error) {
      const refusal = await breakOff(call, begun, error, settle).catch(async (other) => {
        if (!signal.aborted) core.log.warn({ task_id: call.task?.id, err: other }, 'could not pass on an answer');
        self.abort();
        await settle();
        return new Refusal(502, { type: 'api_error', message: 'bridged has ended this call.' });
      });
      const event = api.errorEvent(refusal.error);
      yield { event: event.type as string | undefined, data: JSON.stringify(event) };
    }
  }

  if (begun.isStream) return eventStream(core.clock, relay(), api.keepAlive, self.abort);
  let body = '';
  for await (const { data } of relay()) body = data;
  return new Response(body, { headers: { 'content-type': 'application/json' } });
}
