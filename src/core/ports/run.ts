import type { Tier } from '../config/schema.ts';
import type { Note } from '../model/records/activity.ts';
import type { ReportedUsage } from '../model/records/task.ts';
import type { Place, Run, Worker } from '../model/records/worker.ts';
import type { TurnEnd } from '../model/turns.ts';
import type { Clearance } from '../policy/guard.ts';
import type { PermissionRequest, Verdict } from '../policy/permissions.ts';

export type Mode = 'terminal' | 'acp';

/** In a worker's folder: the proxy's log of its model's reasoning. */
export const REASONING_FILE = 'reasoning.jsonl';

/** One run of a worker, as its host and agent know it. */
export interface RunContext {
  worker: Omit<Worker, 'rules'>;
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
  /** With the permissions and denials of its task's rules. Whether it is in a sandbox is in `run`. */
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
  | { kind: 'spent'; taskId: string; spent: ReportedUsage }
  | { kind: 'seen_idle'; since: number }
  | { kind: 'exited'; reason: string };
