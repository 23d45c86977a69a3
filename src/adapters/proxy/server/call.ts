// One model call of a worker. `begin.ts` gets it an answer, and `relay.ts` passes that on.

import type { ModelApi } from '../../../core/config/agents.ts';
import type { AnswerVerdict } from '../../../core/model/answers.ts';
import type { Task } from '../../../core/model/records/task.ts';
import { failure } from '../../../core/model/task.ts';
import type { Gateway } from '../../../core/policy/guard.ts';
import type { Core } from '../../../core/ports/core.ts';
import { type Answer, tokensOf } from '../answer.ts';
import { APIS } from '../apis/index.ts';
import { costOf } from '../prices.ts';
import { describeFailure, remedyFor } from '../remedies.ts';
import type { Json } from '../translation.ts';
import type { Upstream } from '../upstream.ts';
import type { CallInFlight, Client } from './clients.ts';
import type { Concurrency } from './concurrency.ts';
import type { Ledger } from './ledger.ts';
import { invalid, overflow, type Refusal, stopped } from './refusals.ts';
import { type GatewayFailure, type GaveUp, isPassing, type Pauses } from './retries.ts';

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
}

/** Only such a call's answer can become the task's result. */
export const isWork = ({ api, body, headers, isOptional }: ModelCall): boolean =>
  !isOptional && APIS[api].isMainLoop(body, headers);

export const describe = ({ gateway, failure }: GatewayFailure): string => describeFailure(gateway.url, failure);

export async function charge(
  call: ModelCall,
  gateway: Gateway,
  answer: Answer,
  verdict?: AnswerVerdict,
): Promise<void> {
  const { core, body } = call;
  const { estimated, ...tokens } = tokensOf(answer, body);
  const model = gateway.model ?? (typeof body.model === 'string' ? body.model : undefined);
  const cost_usd = await costOf({ ...gateway, model }, tokens, answer.reportedUsd, core.clock.now());
  const { input: input_tokens, output: output_tokens, cached: cached_tokens } = tokens;
  const spent = { turns: 1, input_tokens, output_tokens, cached_tokens, cost_usd, estimated };
  await call.ledger.charge(gateway, spent, isWork(call) ? verdict : undefined);
}

/** Fails the task with `model_error`, and returns what to tell the worker. */
export async function failTask({ ledger, api }: ModelCall, message: string): Promise<Refusal> {
  await ledger.fail(failure('model_error', message));
  return stopped(APIS[api], 'bridged has ended this task, since its model cannot be used.');
}

/** Does what a failure calls for once no retry is left, and returns what to tell the worker. */
export async function giveUp(call: ModelCall, failures: GaveUp['failures']): Promise<Refusal> {
  if (call.isOptional) return stopped(APIS[call.api], 'The gateway did not answer this call.');
  const [first] = failures;
  const { kind, status, words, contextTokens } = first.failure;
  const remedy = remedyFor(first.failure, first.gateway.tokenEnv);
  // The agent may do without what was refused: Claude Code drops features until a gateway takes its request.
  if (kind === 'refused') return invalid(status === 413 ? 413 : 400, words);
  if (kind === 'overflow') {
    if (isWork(call)) await call.ledger.noteAnswer({ fault: { kind, detail: `${describe(first)} ${remedy}` } });
    return overflow(contextTokens);
  }
  const opening = isPassing(first.failure)
    ? [`No gateway could answer within retry_for, ${call.retryForMs / 1000} s.`]
    : [];
  return failTask(call, [...opening, ...failures.map(describe), remedy].join(' '));
}
