import type { HostHealth } from '../model/records/runner.ts';
import type { Place, Run } from '../model/records/worker.ts';
import type { Prompt } from '../views/prompts.ts';
import type { TaskStatus } from '../views/task-status.ts';
import type { Agent } from './agent.ts';
import type { Launch, Mode, RunContext } from './run.ts';

/** A `brief` obstacle is expected to clear by itself, and is not shown as `blocked`. */
export interface Obstacle {
  reason: string;
  brief?: boolean;
}

/** Sends prompts to a running program. */
export interface Input {
  /** Why no prompt may be sent just now. */
  obstacle(): Promise<Obstacle | undefined>;
  /** Resolves once the prompt has been sent, not once it has been answered. */
  prompt(prompt: Prompt): Promise<void>;
  interrupt(): Promise<void>;
  /** Whether a prompt would bring this text to the model unchanged. Absent in a terminal, which is sent only a line. */
  carries?(text: string): boolean;
}

export interface Handle {
  place: Place;
  /** Absent where the worker pulls its own work. */
  input?: Input;
  /** Set where the program cannot outlive the daemon. */
  endsOnDetach?: true;
  /** Shows people what the worker is doing. It returns at once, and never fails. */
  show?(status: TaskStatus): void;
  /** Stops watching the run. */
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
  /** Focuses the run's pane, and returns the socket of its server. */
  focus?(place: Place): Promise<string>;
  /** Takes over a run from before a restart, or returns nothing if the run is gone. */
  adopt(context: RunContext, agent: Agent | undefined): Promise<Handle | undefined>;
  /** Kills the run's processes and closes its pane. The id must be enough, since `place` may never have been recorded. */
  release(run: Pick<Run, 'id' | 'place'>): Promise<void>;
}
