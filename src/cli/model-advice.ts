// What `init` and `doctor` both say of a model that answers, but may not do a task.
import { DESCRIPTORS } from '../adapters/agents/index.ts';
import type { ContextWindow } from '../adapters/discovery/window.ts';
import type { Answer } from '../adapters/proxy/answer.ts';
import type { AgentName } from '../core/config/schema.ts';
import { counted } from '../format.ts';

/** With a larger window, a task seldom reaches the end of it, whatever the agent assumes. */
const ROOMY_TOKENS = 128_000;
const LEAST_SUGGESTED_TOKENS = 32_768;

export interface Advice {
  detail: string;
  remedy: string;
}

export const GIVE_TOKEN = 'Give --token-env the name of a variable that holds a valid token.';
export const CHOOSE_TOOLS = 'Choose a model that supports tools. llama.cpp also needs `--jinja`.';

export function toolAdvice({ calls, ending }: Answer): Advice | undefined {
  if (calls.length > 0) return undefined;
  return ending === 'cut_off'
    ? {
        detail: 'The model reached its output limit before it called the tool that it was asked to call.',
        remedy: 'Try a small task, or choose a model that thinks less.',
      }
    : { detail: 'The model answered without calling the tool that it was asked to call.', remedy: CHOOSE_TOOLS };
}

const neededBy = (agent: AgentName): number => DESCRIPTORS[agent].minContextTokens ?? 0;

export const fits = (agent: AgentName, tokens: number): boolean => tokens >= neededBy(agent);

const nextPowerOfTwo = (least: number): number => 2 ** Math.ceil(Math.log2(least));

/** `stated` is the tier's `context_tokens`. */
export function windowAdvice(agent: AgentName, { tokens, raise }: ContextWindow, stated?: number): Advice | undefined {
  const has = `The window is ${counted(tokens ?? 0, 'token')}`;
  const needs = `the ${agent} agent needs ${neededBy(agent).toLocaleString('en')}`;
  const suggested = nextPowerOfTwo(Math.max(LEAST_SUGGESTED_TOKENS, neededBy(agent), stated ?? 0, (tokens ?? 0) + 1));
  const toRaise = raise ? ` To raise the window, ${raise(suggested)}.` : '';
  if (tokens && !fits(agent, tokens)) {
    const larger = toRaise.trim() || 'Choose a model with a larger window.';
    const smaller = fits('builtin', tokens) ? ` Or set \`agent: builtin\`, and \`context_tokens: ${tokens}\`.` : '';
    return { detail: `${has}, and ${needs}.`, remedy: `${larger} Then set \`context_tokens\` to match.${smaller}` };
  }
  const setIt = `Set \`context_tokens: ${tokens}\`.`;
  if (stated && !fits(agent, stated))
    return {
      detail: `\`context_tokens\` is ${stated}, and ${needs}.`,
      remedy: tokens ? setIt : `Give the model a larger window, and raise \`context_tokens\` to match.${toRaise}`,
    };
  if (tokens && stated && tokens < stated)
    return { detail: `${has}, but \`context_tokens\` is ${stated}.`, remedy: setIt + toRaise };
  if (tokens && !stated && tokens < ROOMY_TOKENS)
    return { detail: `${has}, and \`context_tokens\` is unset, so the agent must guess.`, remedy: setIt + toRaise };
  if (!tokens && !stated && raise)
    return {
      detail: 'The server does not tell its window, which may be as small as 4,096 tokens.',
      remedy: `Set \`context_tokens\` to the window.${toRaise}`,
    };
  return undefined;
}
