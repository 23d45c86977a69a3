// What a person is told of a gateway's failure.

import type { Failure, FailureKind } from './failure.ts';

const REMEDIES: Record<Exclude<FailureKind, 'bad_key'>, string> = {
  rate_limited: "Check the gateway's limits, or set `max_concurrent`, a `fallback` or a longer `retry_for`.",
  gateway_error: 'Check that the server is running and that `base_url` is right, and see its own log.',
  overflow: "Set the tier's `context_tokens` to the model's window, or use a model with a larger one.",
  refused: 'Run `bridged doctor`, which tests that the model can call a tool.',
  no_route: 'Check `base_url` and `model`. For a server that has only Chat Completions, set `api: chat`.',
  no_credit: "Add credit, or raise the key's limit, with the provider.",
  unknown_model: "Correct the tier's `model`. `bridged doctor` lists those that the gateway has.",
  redirect: 'bridged follows no redirect, so set `base_url` to the address that it leads to.',
};

/** `tokenEnv` is the variable that holds the gateway's token, if it has one. */
export function remedyFor({ kind }: Failure, tokenEnv: string | undefined): string {
  if (kind !== 'bad_key') return REMEDIES[kind];
  return tokenEnv
    ? `Put a valid token in ${tokenEnv}, and run \`bridged restart\`.`
    : 'Name the variable that holds its token in `token_env`.';
}

/** One sentence, with the provider's own words. */
export function describeFailure(url: string, { status, words }: Failure): string {
  const what = `${new URL(url).host} ${status === undefined ? 'failed' : `answered ${status}`}`;
  return words ? `${what}: ${words}${/[.!?…]$/.test(words) ? '' : '.'}` : `${what}.`;
}
