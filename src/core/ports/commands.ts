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
  /** Runs the command with no shell, and kills any process that it leaves. A failing command does not throw. */
  run(command: Command): Promise<Pick<Verification, 'passed' | 'ended' | 'exit_code' | 'output'>>;
  endAll(mark: string): Promise<void>;
}
