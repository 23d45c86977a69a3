import type { Run } from '../../core/model/records/worker.ts';
import { fireDueTimer, timersOf } from '../../core/model/timers.ts';
import { awaitsPrompt, noteObstacle } from '../../core/model/turns.ts';
import { isInTurn, needsStart, type WorkerWithTask } from '../../core/model/worker.ts';
import type { Unsubscribe } from '../../core/ports/store.ts';
import { KEYS } from '../../core/state/keys.ts';
import { changeRun, changeWorker, loadPair } from '../../core/state/registry.ts';
import { readerOf } from '../../core/state/transaction.ts';
import { hasChildWorkers } from '../../core/state/worker-index.ts';
import { problemOf } from '../../core/util/errors.ts';
import type { RunnerDeps } from '../deps.ts';
import { createJobRunner } from './background-job.ts';
import { type Outbox, offerPrompt, sendCommitted } from './delivery.ts';
import { createMeter } from './metering.ts';
import { type ActiveRun, adoptRun, giveUpRun, recordPlace, releaseLeftover, removeWorker, startRun } from './runs.ts';
import { backgroundJobFor, cleanUpFolder, saveWork } from './worktree-jobs.ts';

export interface Supervisor {
  /** Does all that the worker's record calls for now, and throws what went wrong. */
  settle(): Promise<void>;
  stop(): Promise<void>;
}

/** After a step: take another at once, rest until woken, or look again after so many milliseconds. */
type Next = 'again' | 'rest' | number;

const CHILD_POLL_MS = 25;
/** When the store is back, the replies and signals that it turned away go ahead of the timers. */
const CATCH_UP_MS = 3000;

const backOff = (tries: number, first: number, most: number): number => Math.min(first * 2 ** tries, most);

/** Makes one worker match its record, a step at a time. All it remembers is the handle of the run, and its chore. */
export function supervise(deps: RunnerDeps, name: string): Supervisor {
  const { core } = deps;
  const jobs = createJobRunner(core, wake);
  const meter = createMeter(deps);
  let active: (ActiveRun & Outbox & { interrupted?: number }) | undefined;
  let cancelAlarm: Unsubscribe = () => {};
  /** A pass that has not begun yet, which serves everybody who wants one. */
  let upcoming: Promise<void> | undefined;
  let underWay: Promise<void> | undefined;
  let closed = false;
  let refusals = 0;
  let failures = 0;
  let storeWasDown = false;
  let timersFrom = 0;

  async function detach(): Promise<void> {
    await active?.handle.detach();
    active = undefined;
  }

  async function step(pair: WorkerWithTask): Promise<Next> {
    const { worker } = pair;
    const { run, leftover } = worker;
    const needsTheFolder = worker.stopping || worker.unsaved !== undefined || pair.task?.review !== undefined;
    // Its children work in its folder, so they must be gone before that is checked, committed or removed.
    const isShared = needsTheFolder && (await hasChildWorkers(readerOf(core), name));
    const job = isShared ? undefined : backgroundJobFor(deps, pair);
    if (await jobs.replace(job)) return 'again';
    const orLookAgain = (next: Next): Next => (isShared && next === 'rest' ? CHILD_POLL_MS : next);

    if (active && (run ?? leftover)?.id === active.runId && !(run ?? leftover)?.place)
      await recordPlace(deps, name, active);
    else if (active && active.runId !== run?.id) await detach();
    else if (leftover) await releaseLeftover(deps, worker, leftover, meter);
    else if (worker.unsaved && !isShared && !(run && isInTurn(run))) await saveWork(deps, worker, worker.unsaved);
    else if (!run && (job || isShared)) return orLookAgain('rest');
    else if (worker.stopping) await cleanUpFolder(deps, worker).then(() => removeWorker(deps, worker));
    else if (needsStart(worker)) active = await startRun(deps, worker);
    else if (!run) return 'rest';
    else if (!active) active = await adoptRun(deps, worker, run);
    else return orLookAgain(await feed(pair, run, active));
    return 'again';
  }

  async function feed(pair: WorkerWithTask, run: Run, holding: NonNullable<typeof active>): Promise<Next> {
    const { worker } = pair;
    const { input } = holding.handle;
    if (!input) return 'rest';
    meter.soon(worker);
    if (run.interruptedAt !== undefined && holding.interrupted !== worker.generation) {
      holding.interrupted = worker.generation;
      await input.interrupt().catch((error) => core.log.warn({ session: name, err: error }, 'could not interrupt'));
      return 'again';
    }
    if (holding.unsent) {
      if (await sendCommitted(core, pair, input, holding)) return backOff(refusals++, 10, 500);
      return 'again';
    }
    if (awaitsPrompt(pair) && (await offerPrompt(core, name, run.id, input, refusals, holding))) {
      return holding.unsent ? 'again' : backOff(refusals++, 10, 500);
    }
    refusals = 0;
    if (run.obstacle) await changeRun(core, name, run.id, (pair) => noteObstacle(pair, undefined));
    return 'rest';
  }

  function setAlarm(ms: number): void {
    cancelAlarm();
    if (!closed && Number.isFinite(ms)) cancelAlarm = core.clock.after(ms, wake);
  }

  async function pass(): Promise<void> {
    [underWay, upcoming] = [upcoming, undefined];
    let due = Number.POSITIVE_INFINITY;
    try {
      while (!closed) {
        const pair = await loadPair(readerOf(core), name);
        if (pair?.worker.runner !== deps.name) return;
        const at = { now: core.clock.now(), config: core.config };
        if (storeWasDown) [storeWasDown, timersFrom] = [false, at.now + CATCH_UP_MS];
        due = Math.max(timersFrom, timersOf(pair, at)[0]?.due ?? Number.POSITIVE_INFINITY);
        const next =
          due <= at.now ? await changeWorker(core, name, fireDueTimer).then(() => 'again') : await step(pair);
        if (next === 'again') continue;
        failures = 0;
        return setAlarm(Math.min(due - core.clock.now(), typeof next === 'number' ? next : Number.POSITIVE_INFINITY));
      }
    } catch (error) {
      storeWasDown = problemOf(error).code === 'storage_unavailable';
      setAlarm(backOff(failures++, 500, 5000));
      throw error;
    } finally {
      underWay = undefined;
    }
  }

  const nextPass = (): Promise<void> => (upcoming ??= core.locks(`supervise ${name}`, pass));

  function wake(): void {
    if (upcoming || closed) return;
    nextPass().catch((error) => core.log.warn({ session: name, err: error }, 'will try again'));
  }

  const unwatch = core.store.watch(KEYS.worker(name), wake);
  wake();

  return {
    // The commit that a caller made has woken a pass already, and that one's failure is the caller's to hear.
    settle: async () => void (await Promise.all([underWay, nextPass()])),
    async stop() {
      closed = true;
      unwatch();
      await core.locks(`supervise ${name}`, async () => {
        cancelAlarm();
        meter.stop();
        await jobs.replace(undefined);
        const ending = active?.handle.endsOnDetach ? active.runId : undefined;
        if (active) await recordPlace(deps, name, active).catch(() => {});
        await detach();
        if (ending)
          await giveUpRun(deps, name, ending, {
            code: 'start_failed',
            message: 'The worker ended when bridged stopped.',
          });
      });
    },
  };
}
