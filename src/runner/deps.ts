import { join } from 'node:path';
import type { AgentName, HostName } from '../core/config.ts';
import type { Environment } from '../core/guard.ts';
import type { Agent, Host } from '../core/hosts.ts';
import type { Commands, Core, Worktrees } from '../core/ports.ts';
import type { Worker } from '../core/records.ts';

export interface RunnerDeps {
  /** Fenced: it commits only while this runner holds its name. */
  core: Core;
  name: string;
  instance: string;
  hosts: Record<HostName, Host>;
  agents: Record<AgentName, Agent>;
  commands: Commands;
  worktrees: Worktrees;
  worktreesDir: string;
  env: Environment;
  projectFolder: string;
  /** Holds a private folder for each worker. */
  workersDir: string;
  /** Where workers reach the daemon. */
  url: string;
  /** Aborted when the runner begins to stop. */
  stopped: AbortSignal;
}

export const dirOf = (deps: RunnerDeps, worker: Worker): string => join(deps.workersDir, worker.id);
