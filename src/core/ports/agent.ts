import type { Spent } from '../model/records/task.ts';
import type { Launch, Mode } from './run.ts';

export interface Program {
  argv: string[];
  env: Record<string, string>;
  /** Where to start a headless program, if not in the worker's folder. */
  cwd?: string;
}

export type InputBox = { kind: 'text'; text: string } | { kind: 'hidden' };

/** The state that an agent reports of itself, as far as it can be read. A turn's failure is reported once. */
export interface Status {
  idle?: boolean;
  failed?: { id: string; error: string };
}

export interface Agent {
  /** What to look for on PATH when the tier has no `command`. */
  programs?: Record<Mode, { name: string; install: string }>;
  /** As in its descriptor. */
  tested?: Partial<Record<Mode, { version: string }>>;
  /** The variables by which a tier may name another program for it to run. */
  programVariables?: string[];
  /** The command of an agent that comes with bridged. */
  command?: string[];
  /** Writes the agent's config into the run's folder. */
  prepare(launch: Launch, mode: Mode): Promise<Program>;
  /** @deprecated It is never called, since the model proxy counts usage. */
  meter?(dir: string): () => Promise<Map<string, Spent>>;
  /** The files that a follow-up resumes from. Absent for a program that keeps its conversations itself, or none. */
  conversation?: {
    /** They lie at any depth below this, which is relative to the run's folder. */
    folder: string;
    includes(fileName: string, conversationId: string): boolean;
    /** It can be resumed only in the folder where it began. */
    needsSameCwd?: true;
  };
  terminal: {
    interruptKey: 'escape' | 'ctrl+c';
    /** Present for an agent whose hooks report its turns. */
    observer?: {
      inputBox(screen: string): InputBox;
      /** Whether the text in the box is the agent's own hint, judged from the screen with its escape codes. */
      isHint?(styledScreen: string): boolean;
      watch(dir: string): () => Promise<Status>;
    };
  };
  acp: {
    session(launch: Launch): {
      /** Absent where the agent's own config names bridged's MCP server. */
      authorization?: string;
      /** Another spelling of the worker's folder. */
      cwd?: string;
      capabilities?: Record<string, unknown>;
      meta?: Record<string, unknown>;
      mode?: string;
      /** Goes with a conversation's first prompt, for an agent that takes no system prompt. */
      introduction?: string;
    };
    /** For an agent whose answer to a prompt hides a model error. */
    watch?(dir: string): () => Promise<Status>;
    /** Set where a hook is asked about each permission too, since only a hook's denial can carry a reason. */
    hookSettlesPermissions?: true;
    /** The model calls of each turn that neither a hook nor the agent's answer counts. */
    callsPerTurn?: number;
    /** Whether this text would reach the model unchanged inside a prompt. */
    carries(text: string): boolean;
  };
}
