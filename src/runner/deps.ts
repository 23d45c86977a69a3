import { join } from 'node:path';
import type { AgentName, HostName } from '../core/config/schema.ts';
import type { Worker } from '../core/model/records/worker.ts';
import type { Environment, Gateway } from '../core/policy/guard.ts';
import type { Agent } from '../core/ports/agent.ts';
import type { ReadCitedFile } from '../core/ports/cited-files.ts';
import type { Commands } from '../core/ports/commands.ts';
import type { Core } from '../core/ports/core.ts';
import type { Git } from '../core/ports/git.ts';
import type { Host } from '../core/ports/host.ts';
import type { Sandbox } from '../core/ports/sandbox.ts';

export interface RunnerDeps {
  /** Fenced: it commits only while this runner holds its name. */
  core: Core;
  name: string;
  instance: string;
  hosts: Record<HostName, Host>;
  agents: Record<AgentName, Agent>;
  commands: Commands;
  sandbox: Sandbox;
  readCitedFile: ReadCitedFile;
  hasPrice(gateway: Pick<Gateway, 'url' | 'model' | 'price'>): Promise<boolean>;
  /** Aborting the signal kills the git processes of the calls that are under way. */
  git(signal?: AbortSignal): Git;
  worktreesDir: string;
  /** Holds what set-ups have made, for `setup_inputs`. */
  setupsDir: string;
  env: Environment;
  projectFolder: string;
  /** Holds a private folder for each worker. */
  workersDir: string;
  /** Holds a folder for each task whose conversation is stored. */
  conversationsDir: string;
  /** Where workers reach the daemon. */
  url: string;
  /** The address that this process listens on, which is what a sandbox is given. */
  localUrl: string;
  /** Where workers reach the model proxy. */
  proxyUrl: string;
  /** Aborted when the runner begins to stop. */
  stopped: AbortSignal;
}

export const dirOf = (deps: RunnerDeps, worker: Pick<Worker, 'id'>): string => join(deps.workersDir, worker.id);
