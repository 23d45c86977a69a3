import type { ChildProcess } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ProcessId } from '../core/model/records/worker.ts';
import { BridgeError, messageOf } from '../core/util/errors.ts';
import { afterAwake, settlesWithin } from './awake-timer.ts';
import { platform } from './platform/index.ts';
import type { Platform, ProcessEntry } from './platform/platform.ts';
import { shellQuote } from './shell.ts';

/** Every process of a run inherits this variable, which is how one that left the tree is still found. */
export const RUN_VARIABLE = 'BRIDGE_RUN';

/** A child that has left the group is known by its parent, so the first signal waits this long for a listing. */
const FIRST_LISTING_MS = 2000;
const SLOW_LISTING_MS = 250;
const SIGTERM_GRACE_MS = 1000;
const GIVE_UP_MS = 5000;
/** On a starved machine, one listing can outlast `GIVE_UP_MS`. */
const MIN_KILL_ROUNDS = 3;
const POLL_MS = 10;

export interface Processes {
  /** The pid with its start time, which together name one process for good. */
  identify(pid: number): ProcessId;
  /** With an empty `started`, as in an older release's records on macOS, a process is known by its pid alone. */
  isAlive(process: ProcessId): boolean;
  hasProcesses(runId: string): Promise<boolean>;
  /** Kills a run's processes with SIGTERM, then SIGKILL. Resolves when none is left. */
  endTree(runId: string, root: ProcessId | undefined): Promise<void>;
  /** The same for a `detached` child, along with what is left of its group. */
  endChild(runId: string, child: ChildProcess): Promise<void>;
}

function signal(pid: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}

const markerOf = (runId: string): string => `${RUN_VARIABLE}=${runId}`;

/** macOS hides the environment of its own shell, so a script that must be found by its mark begins with it. */
export const markedScript = (mark: string, script: string): string => `: ${shellQuote(markerOf(mark))}; ${script}`;

/** The known and the marked processes, with all their descendants and the members of their groups and of `groups`. */
function treeOf(entries: ProcessEntry[], known: ProcessId[], groups: number[]): ProcessEntry[] {
  const starts = new Map(known.map(({ pid, started }) => [pid, started]));
  const tree = new Map<number, ProcessEntry>();
  for (let size = -1; size !== tree.size; ) {
    size = tree.size;
    for (const entry of entries) {
      const { pid, started, parent, group, marked } = entry;
      const isRelated = tree.has(parent) || tree.has(group) || groups.includes(group);
      if (pid !== process.pid && (marked || isRelated || starts.get(pid) === started)) tree.set(pid, entry);
    }
  }
  return [...tree.values()];
}

export function processesOn({ startOf, listProcesses }: Platform): Processes {
  const identify = (pid: number): ProcessId => ({ pid, started: startOf(pid) ?? 'ended' });

  /** A pid with no start time may have been reused, so it is never signalled. */
  const isSurelyAlive = ({ pid, started }: ProcessId): boolean => started !== '' && startOf(pid) === started;

  function isAlive({ pid, started }: ProcessId): boolean {
    const actual = startOf(pid);
    if (actual === undefined) return false;
    return actual && started ? actual === started : signal(pid, 0);
  }

  /** `group` is the root's. It outlives the root, and on macOS is all that shows where an orphaned shell came from. */
  async function end(runId: string, root: ProcessId | undefined, group: number | undefined): Promise<void> {
    let tree = root ? [root] : [];
    let groups = group ? [group] : [];
    let isListed = false;
    let [isGraceOver, isLate] = [false, false];
    let timers: (() => void)[] | undefined;
    const terminated = new Set<number>();

    function signalKnown(): void {
      const pids = tree.filter(isSurelyAlive).map(({ pid }) => pid);
      // Until there is a listing, the root's group stands for its children.
      const targets = !isListed && group && signal(-group, 0) ? [-group] : pids;
      if (targets.length === 0) return;
      timers ??= [
        afterAwake(SIGTERM_GRACE_MS, () => (isGraceOver = true)),
        afterAwake(GIVE_UP_MS, () => (isLate = true)),
      ];
      for (const target of targets) {
        if (isGraceOver) signal(target, 'SIGKILL');
        else if (!terminated.has(Math.abs(target))) signal(target, 'SIGTERM');
        terminated.add(Math.abs(target));
      }
    }

    async function waitForExits(): Promise<void> {
      for (let waited = 0; waited < SIGTERM_GRACE_MS && tree.some(isSurelyAlive); waited += POLL_MS)
        await sleep(POLL_MS);
    }

    async function relist(marker?: string): Promise<void> {
      const listing = listProcesses(marker);
      if (!isListed) await settlesWithin(FIRST_LISTING_MS, listing);
      while (!(await settlesWithin(SLOW_LISTING_MS, listing))) signalKnown();
      const entries = await listing.catch(async (error) => {
        signalKnown();
        await waitForExits();
        isGraceOver = true;
        signalKnown();
        throw new BridgeError('host_unavailable', `Cannot list this machine's processes: ${messageOf(error)}`);
      });
      // A group's id can be reused only once the group is empty.
      groups = groups.filter((id) => signal(-id, 0));
      [tree, isListed] = [treeOf(entries, tree, groups), true];
    }

    try {
      // Reading every process's environment is slow, and the worker would go on editing meanwhile.
      if (group) await relist().then(signalKnown);
      for (let killRounds = 0; ; ) {
        // A listing misses the child of a process that starts it and exits meanwhile.
        const wasRunning = tree.some(isSurelyAlive);
        await relist(markerOf(runId));
        if (tree.length === 0 && !wasRunning) return;
        if (tree.length > 0 && isLate && killRounds >= MIN_KILL_ROUNDS) {
          const pids = tree.map(({ pid }) => pid).join(', ');
          throw new BridgeError('host_unavailable', `These processes would not end: ${pids}.`);
        }
        if (isGraceOver) killRounds++;
        signalKnown();
        await waitForExits();
      }
    } finally {
      for (const cancel of timers ?? []) cancel();
    }
  }

  return {
    identify,
    isAlive,
    hasProcesses: async (runId) =>
      (await listProcesses(markerOf(runId))).some(({ pid, marked }) => marked && pid !== process.pid),
    endTree: (runId, root) => end(runId, root, root && isSurelyAlive(root) ? root.pid : undefined),
    endChild(runId, { pid, exitCode, signalCode }) {
      if (pid && exitCode === null && signalCode === null) return end(runId, identify(pid), pid);
      // If the pid is in use again, so is the group's id.
      const hasGroup = pid && !signal(pid, 0) && signal(-pid, 0);
      return end(runId, undefined, hasGroup ? pid : undefined);
    },
  };
}

export const { identify, isAlive, hasProcesses, endTree, endChild } = processesOn(platform);
export const { pidSpace } = platform;
