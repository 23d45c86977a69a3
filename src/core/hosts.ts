import type { Tier } from './config.ts';
import type { Clearance } from './guard.ts';
import type { PermissionRequest, Verdict } from './permissions.ts';
import type { Prompt } from './prompts.ts';
import type { HostHealth, Note, Place, Run, Spent, Worker } from './records.ts';
import type { TurnEnd } from './turns.ts';

export type Mode = 'terminal' | 'acp';

/** One run of a worker, as its host and agent know it. */
export interface RunContext {
  worker: Worker;
  run: Run;
  /** A 0700 folder that lasts as long as the worker. */
  dir: string;
  report(signal: Signal): void;
  /** Passes on what the program says and does as it works on that task. Text may come in pieces of any size. */
  note(taskId: string, note: Note): void;
  /** Waits for as long as the owner takes. */
  permit(request: PermissionRequest, signal: AbortSignal): Promise<Verdict>;
  awaitsPermission(): Promise<boolean>;
  /** To be applied to the program's output before it is quoted. */
  redact(text: string): string;
}

export interface Launch extends RunContext {
  tier: Tier;
  /** The program, by its absolute path, and the tier's own arguments. */
  command: string[];
  clearance: Clearance;
  url: string;
  token: string;
}

/** What a host tells the runner about a run. */
export type Signal =
  | { kind: 'ready'; conversation?: string }
  | { kind: 'turn_opened'; generation: number; id?: string }
  | ({ kind: 'turn_ended' } & TurnEnd)
  | { kind: 'moved'; place: Place }
  | { kind: 'said'; text: string }
  | { kind: 'spent'; taskId: string; spent: Spent }
  | { kind: 'seen_idle'; since: number }
  | { kind: 'exited'; reason: string };

/** A `brief` obstacle is expected to pass by itself, and is not shown as `blocked`. */
export interface Obstacle {
  reason: string;
  brief?: boolean;
}

/** The way to give prompts to a running program. */
export interface Input {
  /** Why no prompt may be sent just now. */
  obstacle(): Promise<Obstacle | undefined>;
  /** Resolves once the prompt has been sent, not once it has been answered. */
  prompt(prompt: Prompt): Promise<void>;
  interrupt(): Promise<void>;
}

export interface Handle {
  place: Place;
  /** Absent where the worker pulls its own work. */
  input?: Input;
  /** Set where the program cannot outlive the daemon. */
  endsOnDetach?: true;
  /** Lets go of the run. */
  detach(): Promise<void>;
}

export interface Survey {
  workspaces: { id: string; label: string }[];
  agents: {
    pane_id: string;
    tab_id: string;
    workspace_id: string;
    agent?: string;
    name?: string;
    status?: string;
    session_id?: string;
  }[];
}

/** Every call has a deadline of its own, and fails with `host_unavailable`. */
export interface Host {
  /** Absent where somebody else starts the workers. */
  launcher?: { mode: Mode; start(launch: Launch, agent: Agent): Promise<Handle> };
  probe(): Promise<HostHealth>;
  survey?(): Promise<Survey>;
  /** Puts the run's pane in front of whoever is watching, and gives the socket of its server. */
  focus?(place: Place): Promise<string>;
  /** Takes over a run from before a restart, or gives nothing if it is no longer there. */
  adopt(context: RunContext, agent: Agent | undefined): Promise<Handle | undefined>;
  /** Ends the run's processes and closes what was opened for it. The id is enough, since `place` may never have come. */
  release(run: Pick<Run, 'id' | 'place'>): Promise<void>;
}

export interface Program {
  argv: string[];
  env: Record<string, string>;
  /** Where to start a headless program, if not in the worker's folder. */
  cwd?: string;
}

export type InputBox = { kind: 'text'; text: string } | { kind: 'hidden' };

/** An agent's own word on itself, as far as that can be read. A turn's failure is given once. */
export interface Status {
  idle?: boolean;
  failed?: { id: string; error: string };
}

export interface Agent {
  /** What to look for on PATH when the tier has no `command`. */
  programs?: Record<Mode, { name: string; install: string }>;
  /** The command of an agent that comes with bridged. */
  command?: string[];
  /** Writes the agent's config into the run's folder. */
  prepare(launch: Launch, mode: Mode): Promise<Program>;
  /** For an agent that keeps a transcript in the run's folder. Each call gives the tasks whose cost has grown. */
  meter?(dir: string): () => Promise<Map<string, Spent>>;
  terminal: {
    interruptKey: 'escape' | 'ctrl+c';
    /** Present for an agent whose hooks report its turns. */
    observer?: {
      inputBox(screen: string): InputBox;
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

export type HookEvent = { conversation?: string } & (
  | { kind: 'prompt'; turnId?: string; prompt: string }
  | ({ kind: 'turn_ended' } & TurnEnd)
  | { kind: 'permission'; request: PermissionRequest }
  | { kind: 'output'; turnId?: string; text: string; goesOn: boolean }
  | { kind: 'tool'; turnId?: string; note: Note }
  | { kind: 'model_call' }
  | { kind: 'other' }
);

export type HookAnswer =
  | { kind: 'none' }
  /** The permission has not been settled yet, and is to be asked for again. */
  | { kind: 'pending' }
  | { kind: 'halt' }
  | { kind: 'context'; text: string }
  | { kind: 'block'; reason: string }
  | { kind: 'permission'; allow: boolean; reason?: string };

/** Translates one agent's hook payloads. It runs in the handlers, so it keeps to web-standard APIs. */
export interface HookDialect {
  read(payload: unknown): HookEvent;
  write(answer: HookAnswer): object;
  /** Whether this text would reach the model unchanged inside the prompt hook's answer. */
  carries(text: string): boolean;
}
