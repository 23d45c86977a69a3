import { execFile, execFileSync, spawnSync } from 'node:child_process';
import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAwake } from '../awake-timer.ts';
import type { FileSystemMount, Platform, ProcessEntry } from './platform.ts';

/** `ps` prints a start time in the locale and time zone of its own environment. */
const env = { LC_ALL: 'C', TZ: 'UTC0' };
const COLUMNS = 'pid=,ppid=,pgid=,state=,lstart=';
const ROW = /^ *(\d+) +(\d+) +(\d+) (.*?) \w{3} (\w{3} [ \d]\d [\d:]{8} \d{4}) *(.*)$/;

const DEADLINE_MS = 30_000;
const BLOCKING_DEADLINE_MS = 2000;
/** Each look at a start time runs `ps`, and panes are polled. No pid comes round again this soon. */
const REMEMBER_MS = 5000;

/** Folders such as /Users lie on this volume, and a mount in one of them may be listed under either name. */
const DATA_VOLUME = /^\/System\/Volumes\/Data(?=\/)/;

type Row = Omit<ProcessEntry, 'marked'> & { command: string };

const parseRows = (output: string): Row[] =>
  output.split('\n').flatMap((line) => {
    const [, pid, parent, group, state = '', start, command = ''] = ROW.exec(line) ?? [];
    if (!pid || state.startsWith('Z')) return [];
    const started = new Date(`${start} UTC`).toISOString();
    return { pid: Number(pid), parent: Number(parent), group: Number(group), started, command };
  });

function parseMount(line: string): FileSystemMount[] {
  const [, path, list = ''] = /^.*? on (\/.*) \((.*)\)$/.exec(line) ?? [];
  if (!path) return [];
  const [type = '', ...flags] = list.split(', ');
  const isRemote = !flags.includes('local') && type !== 'autofs';
  return [...new Set([path, path.replace(DATA_VOLUME, '')])].map((name) => ({ path: name, type, isRemote }));
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

async function run(file: string, args: string[]): Promise<string> {
  const running = promisify(execFile)(file, args, { env, maxBuffer: 1 << 28 });
  const cancel = afterAwake(DEADLINE_MS, () => running.child.kill('SIGKILL'));
  return (await running.finally(cancel)).stdout;
}

/** Runs Apple's own programs, by their paths under `root`, since PATH may lead to GNU's or to none. */
export function macos(root = '/'): Platform {
  const ps = join(root, 'bin/ps');
  let seen = new Map<number, { started: string; at: number }>();

  /** With `e`, each command is followed by its environment. That flag means something else after a dash. */
  async function listRows(flags: string, columns: string): Promise<Row[]> {
    const rows = parseRows(await run(ps, [flags, '-o', columns]));
    // When the kernel refuses it the list, `ps` still exits with 0.
    if (rows.length === 0) throw new Error(`${ps} listed nothing`);
    seen = new Map(rows.map(({ pid, started }) => [pid, { started, at: Date.now() }]));
    return rows;
  }

  async function listMarked(marker: string): Promise<ProcessEntry[]> {
    const count = (text: string): number => text.split(marker).length - 1;
    const rows = await listRows('axeww', `${COLUMNS},command=`);
    const candidates = new Map(rows.filter((row) => count(row.command)).map((row) => [row.pid, row.command]));
    if (candidates.size === 0) return rows.map((row) => ({ ...row, marked: false }));
    // Nothing shows where the arguments end, and a tmux server has those of its first pane, marker and all.
    return (await listRows('axww', `${COLUMNS},command=`)).map((row) => ({
      ...row,
      // The environment of Apple's own programs is hidden, so a shell is known by `markedScript`.
      marked:
        count(candidates.get(row.pid) ?? '') > count(row.command) || row.command.startsWith(`/bin/sh -c : '${marker}`),
    }));
  }

  return {
    startOf(pid) {
      const last = seen.get(pid);
      if (!exists(pid)) return void seen.delete(pid);
      if (last && Math.abs(Date.now() - last.at) < REMEMBER_MS) return last.started;
      const options = { env, encoding: 'utf8', timeout: BLOCKING_DEADLINE_MS, killSignal: 'SIGKILL' } as const;
      const { error, signal, stdout, stderr } = spawnSync(ps, ['-p', String(pid), '-o', COLUMNS], options);
      if (error || signal || stderr) return last?.started ?? '';
      const started = parseRows(stdout)[0]?.started;
      if (started) seen.set(pid, { started, at: Date.now() });
      return started;
    },
    listProcesses: async (marker) =>
      marker ? listMarked(marker) : (await listRows('ax', COLUMNS)).map((row) => ({ ...row, marked: false })),
    pidSpace: () =>
      execFileSync(join(root, 'usr/sbin/sysctl'), ['-n', 'kern.bootsessionuuid'], { env, encoding: 'utf8' }).trim(),
    mounts: async () => (await run(join(root, 'sbin/mount'), [])).split('\n').flatMap(parseMount),
    // Node cannot ask for an open file's path here. Nor is there a sandbox that a swapped link would get around.
    pathOfOpen: (_, path) => realpath(path),
    maxSocketPathBytes: 103,
    browser: () => 'open',
  };
}
