// Core names no agent. It learns of them from the parsed config, which carries these facts.
import * as v from 'valibot';

/** The list of agents adds their names to this interface. */
// biome-ignore lint/suspicious/noEmptyInterface: only an interface can be added to
export interface AgentNames {}

/** The web page is compiled without that list, so it sees one stand-in name. */
export type AgentName = keyof AgentNames extends never ? 'agent' : keyof AgentNames;

export const MODEL_APIS = ['chat', 'messages', 'responses'] as const;

export type ModelApi = (typeof MODEL_APIS)[number];

export interface AgentFacts {
  /** The API that it calls. An agent with `any` may also call no model, and uses the proxy only if its tier says so. */
  api: ModelApi | 'any';
  headlessOnly?: true;
  /** It has no program of its own, so the tier must name one. */
  needsCommand?: true;
  /** The environment variables that choose its provider, login or identity, which bridged alone sets. */
  variables?: {
    /** No tier may set these, since any worker could start this agent. */
    reserved?: RegExp[];
    /** Only this agent's tiers may not set these, since other programs have other uses for them. */
    reservedInOwnTiers?: RegExp[];
    /** Holds the user's subscription login. No worker is given its value, under any name. */
    login?: string;
  };
}

export const AGENT_NAME_TITLE = 'AgentName';

/** For answers. The OpenAPI document finds this schema by its title, and lists the names in its place. */
export const agentName = v.pipe(v.string(), v.title(AGENT_NAME_TITLE)) as v.GenericSchema<AgentName>;
