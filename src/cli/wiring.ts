// What an entry point must provide to the command line.

import type { Project } from '../adapters/config/directories.ts';
import type { AgentName, Config, HostName, Tier } from '../core/config/schema.ts';
import type { HostHealth } from '../core/model/records/runner.ts';
import type { CheckResult } from '../core/model/verification.ts';
import type { Agent } from '../core/ports/agent.ts';
import type { Git } from '../core/ports/git.ts';
import type { Mode } from '../core/ports/run.ts';

export type Role = 'all' | 'api' | 'runner';

export interface Daemon {
  url: string;
  /** The name of its runner, if it has one. */
  runner?: string;
  /** Where the owner's token is kept, unless it came from BRIDGED_TOKEN. */
  tokenFile?: string;
  /** A risk to the store, for whoever started the daemon. */
  warning?: string;
  /** Resolves if another daemon takes over this one's state. */
  superseded: Promise<void>;
  /** Terminal workers are left for the next start to adopt, unless `isFinal` says that none will come. */
  stop(options?: { isFinal?: boolean }): Promise<void>;
}

/** Where a daemon reads its config again. */
export interface ConfigSource {
  /** Throws if the file is invalid or unapproved. `adopt` records that the daemon now runs on what was read. */
  read(): { config: Config; adopt(needsRestart: string[]): void };
  staleNotice(): string | undefined;
}

/** What a runner would find here. */
export interface Machine {
  agents: Record<AgentName, Agent>;
  git: Git;
  /** Throws why a delegation to the tier could not have its worktree, or could not be applied. */
  requireWorktree(tier: Tier): Promise<void>;
  /** Throws why no sandbox can be made for work in the project. */
  requireSandbox(): Promise<void>;
  /** Runs a command in the project's folder, as the tier's check would be run there. */
  runAs(tier: Tier, command: string[]): Promise<CheckResult>;
  /** Runs the tier's set-up and check once, in a scratch worktree of its base. */
  checkBase(tier: Tier, signal?: AbortSignal): Promise<{ setup?: CheckResult; check?: CheckResult }>;
  /** How the store could lose tasks. Throws if it cannot be used. */
  storeRisks(): Promise<string[]>;
  /** Returns the format that the store had. */
  migrate(): Promise<number>;
  probe(host: HostName): Promise<HostHealth>;
  /** Where and how a worker of the tier would start. Throws why it would not. */
  admit(tier: Tier): Promise<{ host: HostName; command: string[]; launcher: { mode: Mode } }>;
}

/** Loaded only by the commands that need it, so that the others start quickly. */
export interface Wiring {
  startDaemon(options: { config: Config; project: Project; role?: Role; source?: ConfigSource }): Promise<Daemon>;
  machine(config: Config, project: Project): Promise<Machine>;
}
