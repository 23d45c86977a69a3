import type { AgentFacts } from '../config/agents.ts';
import type { Environment } from '../policy/guard.ts';
import type { Agent } from './agent.ts';
import type { HookDialect } from './hooks.ts';
import type { Mode } from './run.ts';

/**
 * All that bridged knows of an agent. The handlers and every command load the descriptors, so a descriptor keeps to
 * web-standard APIs, and imports the code that needs Node only inside `loadAgent` and `loadLead`.
 */
export interface AgentDescriptor<Name extends string = string> extends AgentFacts {
  /** As in a tier's `agent`, and in `/hooks/{agent}`. */
  name: Name;
  /** The releases that the contract tests run, by their npm packages. */
  tested?: Partial<Record<Mode, { package: string; version: string }>>;
  /** The smallest window to choose it for. Its first request takes at most a third of that, at four bytes a token. */
  minContextTokens?: number;
  hooks?: HookDialect;
  /** Loads the code that starts a worker. `builtinCommand` runs the agent program that comes with bridged. */
  loadAgent(builtinCommand: string[]): Promise<Agent>;
  /** For an agent that can be a lead. */
  loadLead?(): Promise<Lead>;
}

export interface McpServer {
  /** It ends with `mcp`. */
  argv: string[];
  /** The variables that the daemon needs. */
  variables: string[];
}

/** How a lead is told of `bridged mcp`. */
export interface Lead {
  title: string;
  /** What to do by hand. */
  entry(server: McpServer): string;
  /** Adds the entry, or upgrades it and keeps what the user has added. Returns a message for the user. */
  install(server: McpServer, project: { folder: string; env: Environment }): string;
}
