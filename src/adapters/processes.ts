import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { ProcessId } from '../core/model/records/worker.ts';
import { BridgeError } from '../core/util/errors.ts';

/** Every process of a run inherits this variable, which is how one that left the tree is still found. */
export const RUN_VARIABLE = 'BRIDGE_RUN';

const SIGTERM_GRACE_MS = 1000;
const GIVE_UP_MS = 5000;
const HAS_PROC = existsSync('/proc/self/stat');

interface Entry {
  pid: number;
  parent: number;
  group: number;
  marked: boolean;
}

function readStat(pid: number): { parent: number; group: number; started: string } | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (fields[0] === 'Z') return undefined;
    return { parent: Number(fields[1]), group: Number(fields[2]), started: String(fields[19]) };
  } catch {
    return undefined;
  }
}

function signal(pid: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}

const BOOT = HAS_PROC ? readFileSync('/proc/sys/kernel/random/boot_id', 'latin1').slice(0, 8) : '';

/** The same for processes that can see each other's pids. Containers and cloned machines may share a host name. */
export const pidSpace = (): string => (HAS_PROC ? `${BOOT} ${readlinkSync('/proc/self/ns/pid')}` : '');

/** With no /proc, `started` is empty, and a process is known by its pid alone. */
export function identify(pid: number): ProcessId {
  return { pid, started: HAS_PROC ? `${BOOT}-${readStat(pid)?.started ?? 'ended'}` : '' };
}

export function isAlive({ pid, started }: ProcessId): boolean {
  return HAS_PROC ? `${BOOT}-${readStat(pid)?.started}` === started : signal(pid, 0);
}

async function listFromProc(marker: string | undefined): Promise<Entry[]> {
  const entries: Entry[] = [];
  for (const pid of readdirSync('/proc').map(Number).filter(Number.isInteger)) {
    const stat = readStat(pid);
    // Kernel threads have no group, and no environment to read.
    if (!stat || (stat.group === 0 && stat.parent <= 2)) continue;
    const marked =
      marker !== undefined && (await readFile(`/proc/${pid}/environ`, 'latin1').catch(() => '')).includes(marker);
    entries.push({ pid, ...stat, marked });
  }
  return entries;
}

async function listFromPs(marker: string): Promise<Entry[]> {
  const options = { maxBuffer: 1 << 28, timeout: GIVE_UP_MS };
  const { stdout } = await promisify(execFile)('ps', ['axeww', '-o', 'pid=,ppid=,pgid=,stat=,command='], options);
  return stdout.split('\n').flatMap((line) => {
    const [, pid, parent, group] = /^\s*(\d+)\s+(\d+)\s+(\d+)\s+[^Z]/.exec(line) ?? [];
    return pid
      ? [{ pid: Number(pid), parent: Number(parent), group: Number(group), marked: line.includes(marker) }]
      : [];
  });
}

const listProcesses = (runId: string): Promise<Entry[]> =>
  (HAS_PROC ? listFromProc : listFromPs)(`${RUN_VARIABLE}=${runId}`);

/** The known and the marked processes, with all their descendants and the members of their groups. */
function treeOf(entries: Entry[], known: ProcessId[]): ProcessId[] {
  const tree = new Set(known.filter(isAlive).map(({ pid }) => pid));
  for (let size = -1; size !== tree.size; ) {
    size = tree.size;
    for (const { pid, parent, group, marked } of entries) {
      if (pid !== process.pid && (marked || tree.has(parent) || tree.has(group))) tree.add(pid);
    }
  }
  return [...tree].map(identify);
}

export const hasProcesses = async (runId: string): Promise<boolean> =>
  treeOf(await listProcesses(runId), []).length > 0;

/** Kills a run's processes with SIGTERM, then SIGKILL. Resolves when none is left. */
export async function endTree(runId: string, root: ProcessId | undefined): Promise<void> {
  const began = performance.now();
  const elapsed = (): number => performance.now() - began;
  // A pid with no start time may have been reused, so in that case only the marker counts.
  let tree = root?.started ? [root] : [];
  // Reading every process's environment is slow, and the worker would go on editing meanwhile.
  if (tree.length > 0) tree = treeOf(await listFromProc(undefined), tree);
  const signalled = new Set(tree.map(({ pid }) => pid).filter((pid) => signal(pid, 'SIGTERM')));
  for (;;) {
    tree = treeOf(await listProcesses(runId), tree);
    if (tree.length === 0) return;
    if (elapsed() > GIVE_UP_MS) {
      throw new BridgeError(
        'host_unavailable',
        `These processes would not end: ${tree.map(({ pid }) => pid).join(', ')}.`,
      );
    }
    for (const { pid } of tree) {
      if (elapsed() >= SIGTERM_GRACE_MS) signal(pid, 'SIGKILL');
      else if (!signalled.has(pid)) signal(pid, 'SIGTERM');
      signalled.add(pid);
    }
    const until = elapsed() + SIGTERM_GRACE_MS;
    while (tree.some(isAlive) && elapsed() < until) await sleep(10);
  }
}
