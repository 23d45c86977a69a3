import type { FileHandle } from 'node:fs/promises';
import type { ProcessId } from '../../core/model/records/worker.ts';

export interface ProcessEntry extends ProcessId {
  parent: number;
  group: number;
  marked: boolean;
}

export interface FileSystemMount {
  path: string;
  type: string;
  isRemote: boolean;
}

/** What differs between Linux and macOS. */
export interface Platform {
  /** The process's start time. Returns nothing if it has ended, and '' if the system would not say. */
  startOf(pid: number): string | undefined;
  /** The live processes. `marked` are those with `marker` in their environment, which is slow to read. */
  listProcesses(marker?: string): Promise<ProcessEntry[]>;
  /** The same for processes that can see each other's pids. Containers and cloned machines may share a host name. */
  pidSpace(): string;
  mounts(): Promise<FileSystemMount[]>;
  /** The real path of a file that was opened as `path`. */
  pathOfOpen(file: FileHandle, path: string): Promise<string>;
  maxSocketPathBytes: number;
  /** The program that opens a link, if there is a desktop. */
  browser(env: Record<string, string | undefined>): string | undefined;
}
