// lmdb maps its files into memory and trusts them, so a bad file ends the process with a signal and no message.
import { execFile } from 'node:child_process';
import { accessSync, constants, mkdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { BridgeError, messageOf } from '../../core/util/errors.ts';
import { readRecord } from '../config/private-files.ts';
import { shellQuote } from '../shell.ts';

export const EXIT_DAMAGED = 65;
const CRASHES = ['SIGBUS', 'SIGSEGV', 'SIGABRT', 'SIGILL', 'SIGTRAP', 'SIGFPE'];
/** Enough for a new store's lock file and first pages. */
const ROOM_BYTES = 64 * 1024;

const dataFile = (path: string): string => join(path, 'data.mdb');
const closeNote = (path: string): string => join(path, 'closed.json');

/** Throws the system's own error for a disk that is full or read-only, or for another user's files. */
export function requireWritable(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  for (const file of [dataFile(path), join(path, 'lock.mdb')]) {
    const found = statSync(file, { throwIfNoEntry: false });
    if (found && !found.isFile()) throw new Error(`${file} is not a file`);
    if (found) accessSync(file, constants.R_OK | constants.W_OK);
  }
  const trial = join(path, `trial-${crypto.randomUUID()}`);
  try {
    writeFileSync(trial, Buffer.alloc(ROOM_BYTES));
  } finally {
    rmSync(trial, { force: true });
  }
}

/** Has `checker` read the whole store, unless it is new. */
export async function requireIntact(path: string, [program = '', ...args]: string[]): Promise<void> {
  if (!statSync(dataFile(path), { throwIfNoEntry: false })?.size) return;
  // Bun would load settings from the project's folder, and report its crash to its makers.
  const options = { cwd: path, env: { ...process.env, DO_NOT_TRACK: '1' } };
  await promisify(execFile)(program, [...args, path], options).catch((error) => {
    if (error.code !== EXIT_DAMAGED && !CRASHES.includes(error.signal))
      throw new Error(`Cannot check the store in ${path}: ${error.signal ?? messageOf(error)}`);
    const aside = `${path}.damaged-${new Date().toISOString().replace(/\D/g, '').slice(0, 14)}`;
    throw new BridgeError(
      'storage_unavailable',
      `The store ${dataFile(path)} is damaged, and was left as it is.`,
      `Restore it from a backup, or start with no tasks: mv ${shellQuote(path)} ${shellQuote(aside)}`,
    );
  });
}

function versionOfData(path: string): string | undefined {
  const found = statSync(dataFile(path), { throwIfNoEntry: false });
  return found && `${found.ino} ${found.size} ${found.ctimeMs}`;
}

/** Reading a large store would double the time of a start, so one that is as it was closed is not checked. */
export function leaveCloseNote(path: string): void {
  try {
    writeFileSync(closeNote(path), JSON.stringify({ data: versionOfData(path) }));
  } catch {
    // With no note, the next start checks the store.
  }
}

/** Returns whether the store is as it was closed. Removes the note, so that a start after a crash checks the store. */
export function takeCloseNote(path: string): boolean {
  const note = readRecord<{ data?: string }>(closeNote(path));
  rmSync(closeNote(path), { force: true });
  return note?.data === versionOfData(path);
}
