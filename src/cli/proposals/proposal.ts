// What each language's proposer is given, and what it returns.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, type TomlTable } from 'smol-toml';

export interface Proposal {
  /** The files that it was read from. */
  from: string[];
  /** What a set-up writes, such as a lockfile, is never a part of the worker's change. */
  setup?: string[];
  /** All the files that the set-up's result depends on, where those are known. */
  setupInputs?: string[];
  check: string[];
  /** The start of the check, so that the worker can also run a single test. */
  allow: string[];
  /** The commands that lint and build it. */
  alsoAllow?: string[][];
  /** What the check reads outside a worktree. */
  borrows?: string;
  /** Replaces the commands where the check has no network. */
  offline?: Partial<Pick<Proposal, 'setup' | 'check' | 'env'>>;
  env?: Record<string, string>;
  /** A folder that the check writes in. */
  byProduct?: string;
}

export interface ProjectFiles {
  /** The project's folder and those above it in its repository, nearest first, as relative paths. */
  folders: string[];
  path(name: string): string;
  /** A file's text, with no BOM or CR. */
  read(name: string): string | undefined;
  /** Whether a worktree would have the file. */
  isInWorktree(name: string): Promise<boolean>;
  /** Tells the user why something was passed over. */
  note(text: string): void;
}

export type Proposer = (files: ProjectFiles) => Promise<Proposal | undefined>;

export function readText(folder: string, name: string): string | undefined {
  try {
    return readFileSync(join(folder, name), 'utf8').replace(/^\ufeff|\r/g, '');
  } catch {
    return undefined;
  }
}

/** Returns nothing if the file is missing, or is not TOML. */
export function readToml({ read }: ProjectFiles, name: string): TomlTable | undefined {
  const text = read(name);
  try {
    return text === undefined ? undefined : parse(text);
  } catch {
    return undefined;
  }
}
