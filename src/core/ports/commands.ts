import type { Verification } from '../model/records/task.ts';

export interface Command {
  argv: string[];
  cwd: string;
  env: Record<string, string>;
  ms: number;
  /** Marks its processes, so that they are found even after a crash. */
  mark: string;
  signal?: AbortSignal;
  redact?(text: string): string;
}

export interface Commands {
  /** Runs it with no shell. It never throws for the command's own sake, and leaves none of its processes. */
  run(command: Command): Promise<Pick<Verification, 'passed' | 'ended' | 'exit_code' | 'output'>>;
  endAll(mark: string): Promise<void>;
}
