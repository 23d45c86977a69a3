import type { HostHealth } from '../model/records/runner.ts';
import type { Place, Run } from '../model/records/worker.ts';
import type { Prompt } from '../views/prompts.ts';
import type { Agent } from './agent.ts';
import type { Launch, Mode, RunContext } from './run.ts';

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
