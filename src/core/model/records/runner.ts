import type { HostName } from '../../config/schema.ts';
import type { Problem } from '../../util/errors.ts';
import type { FileReference } from './delegation.ts';
import type { ProcessId } from './worker.ts';

/** The runner's name when the store is not shared. */
export const LOCAL = 'local';

export interface HostHealth {
  available: boolean;
  version?: string;
  protocol?: number;
  reason?: string;
}

export interface RunnerLease {
  instance: string;
  machine: string;
  /** On a shared store: the boot and pid namespace that `process` belongs to. */
  pidSpace?: string;
  process: ProcessId;
  expiresAt: number;
  hosts: Partial<Record<HostName, HostHealth>>;
  /** The tiers in this runner's config. */
  tiers?: string[];
  /** Tells a process from what it was before it reloaded itself under the same pid. */
  life?: string;
  /** The runner stopped cleanly, at `expiresAt`. */
  released?: true;
}

export const CHANGE_ACTIONS = ['apply', 'undo', 'discard'] as const;

export type ChangeAction = (typeof CHANGE_ACTIONS)[number];

/** The states, besides those that are finished with, whose artifacts `gc` is to remove. */
export interface GcOptions {
  pending?: boolean;
  unknown?: boolean;
}

export type Instruction =
  | { kind: 'spawn'; tier: string; name?: string; cwd?: string; tokenHash?: string }
  | { kind: 'ensure'; tier: string; name: string; cwd?: string; tierIsRequired?: boolean }
  | {
      kind: 'vet';
      tier: string;
      cwd?: string;
      leadCwd?: string;
      context: FileReference[];
      isolates: boolean;
      base?: string;
      apply?: true;
      /** The folders of the tasks that it continues or runs after. */
      earlier?: { taskId: string; folder: string }[];
      /** Those tasks may bring the files of its `context`. */
      awaitsFiles?: true;
    }
  | { kind: 'diff'; taskId: string }
  | { kind: 'change'; taskId: string; action: ChangeAction; force: boolean }
  | ({ kind: 'gc'; dryRun?: boolean; after: string } & GcOptions)
  | { kind: 'stop'; name: string }
  | { kind: 'clear'; name: string }
  | { kind: 'focus'; name: string }
  | { kind: 'survey' };

/** A handler's request to one instance of a runner, and then that runner's answer. */
export interface RunnerRequest {
  instruction: Instruction;
  instance: string;
  expiresAt: number;
  answer?: { value?: unknown; problem?: Problem };
}
