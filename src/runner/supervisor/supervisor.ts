import type { Run } from '../../core/model/records/worker.ts';
import { fireDueTimer, timersOf } from '../../core/model/timers.ts';
import { noteObstacle } from '../../core/model/turns.ts';
import { currentTask, type WorkerWithTask } from '../../core/model/worker.ts';
import type { Input } from '../../core/ports/host.ts';
import type { Unsubscribe } from '../../core/ports/store.ts';
import { KEYS } from '../../core/state/keys.ts';
import { changeRun, changeWorker, loadPair } from '../../core/state/registry.ts';
import { readerOf } from '../../core/state/transaction.ts';
import { hasChildWorkers } from '../../core/state/worker-index.ts';
import { problemOf } from '../../core/util/errors.ts';
import { statusOf } from '../../core/views/task-status.ts';
import { saveWork } from '../changes/commit.ts';
import type { RunnerDeps } from '../deps.ts';
import { type BackgroundJob, createJobRunner } from './background-job.ts';
import { type Outbox, offerPrompt, sendCommitted } from './delivery.ts';
import { type Action, needsFolder, nextAction, nextJob, type Observed } from './next-action.ts';
import { cleanUpFolder, prepareWorktree } from './prepare.ts';
import { reviewReply } from './review.ts';
import { type ActiveRun, adoptRun, giveUpRun, recordPlace, releaseLeftover, removeWorker, startRun } from './runs.ts';

export interface Supervisor {
  /** Does all that the worker's record calls for now, and throws what went wrong. */
  settle(): Promise<void>;
  stop(): Promise<void>;
}

/** After a step: take another at once, rest until woken, or look again after so many milliseconds. */
type Next = 'again' | 'rest' | number;

const CHILD_POLL_MS = 25;
/** After a store outage, timers wait this long, so that rejected replies and signals can be retried first. */
const CATCH_UP_MS = 3000;

const backOff = (tries: number, first: number, most: number): number => Math.min(first * 2 ** tries, most);

/** Makes one worker match its record. Each round fires the timers that are due, and performs actions until none is left. */
export function supervise(deps: RunnerDeps, name: string): Supervisor {
  const { core } = deps;
  const jobs = createJobRunner(core, wake);
  let active: (ActiveRun & Outbox & { interrupted?: number }) | undefined;
  let cancelAlarm: Unsubscribe = () => {};
  /** A round that has not begun yet, shared by every caller that asks for one. */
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

  async function observe(pair: WorkerWithTask): Promise<Observed> {
    return {
      folderInUse: needsFolder(pair) && (await hasChildWorkers(readerOf(core), name)),
      connected: active && {
        runId: active.runId,
        takesPrompts: active.handle.input !== undefined,
        interrupted: active.interrupted,
        hasUnsentPrompt: active.unsent !== undefined,
      },
    };
  }

  function jobFor(pair: WorkerWithTask, observed: Observed): BackgroundJob | undefined {
    const [kind, task] = [nextJob(pair, observed), currentTask(pair)];
    if (kind === 'prepare') return { key: kind, run: (signal) => prepareWorktree(deps, pair.worker, signal) };
    if (!kind || !task) return undefined;
    return {
      key: `review ${task.id} ${task.progress.revisions}`,
      run: (signal) => reviewReply(deps, pair.worker, task, signal),
    };
  }

  /** `nextAction` returns an action only when the run, the connection or the leftover that it needs is there. */
  async function perform(action: Action, pair: WorkerWithTask): Promise<Next> {
    const { worker } = pair;
    const run = worker.run as Run;
    const connection = active as NonNullable<typeof active>;
    const input = active?.handle.input as Input;
    switch (action) {
      case 'wait':
        return 'rest';
      case 'record_place':
        await recordPlace(deps, name, connection);
        break;
      case 'detach':
        await detach();
        break;
      case 'release_leftover':
        await releaseLeftover(deps, worker, worker.leftover as Run);
        break;
      case 'save_work':
        await saveWork(deps, worker, worker.unsaved as string);
        break;
      case 'remove':
        await cleanUpFolder(deps, worker, worker.rules.verify !== undefined);
        await removeWorker(deps, worker);
        break;
      case 'start':
        active = await startRun(deps, worker);
        break;
      case 'adopt':
        active = await adoptRun(deps, worker, run);
        break;
      case 'interrupt':
        connection.interrupted = worker.generation;
        await input.interrupt().catch((error) => core.log.warn({ session: name, err: error }, 'could not interrupt'));
        break;
      case 'send_committed':
        if (await sendCommitted(core, pair, input, connection)) return backOff(refusals++, 10, 500);
        break;
      case 'prompt':
        if ((await offerPrompt(core, name, run.id, input, refusals, connection)) && !connection.unsent)
          return backOff(refusals++, 10, 500);
        break;
      case 'clear_obstacle':
        await changeRun(core, name, run.id, (pair) => noteObstacle(pair, undefined));
        break;
    }
    return 'again';
  }

  async function showTask({ worker: { run }, task }: WorkerWithTask): Promise<void> {
    const show = active?.runId === run?.id ? active?.handle.show : undefined;
    const latest = show && (task ?? (run?.lastTask && (await readerOf(core).get(KEYS.task(run.lastTask)))));
    if (latest) show(statusOf(latest));
  }

  async function step(pair: WorkerWithTask): Promise<Next> {
    await showTask(pair);
    const observed = await observe(pair);
    if (await jobs.replace(jobFor(pair, observed))) return 'again';
    const next = await perform(nextAction(pair, observed), pair);
    if (typeof next !== 'number') refusals = 0;
    return next === 'rest' && observed.folderInUse ? CHILD_POLL_MS : next;
  }

  function setAlarm(ms: number): void {
    cancelAlarm();
    if (!closed && Number.isFinite(ms)) cancelAlarm = core.clock.after(ms, wake);
  }

  async function runRound(): Promise<void> {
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

  const nextRound = (): Promise<void> => (upcoming ??= core.locks(`supervise ${name}`, runRound));

  function wake(): void {
    if (upcoming || closed) return;
    nextRound().catch((error) => core.log.warn({ session: name, err: error }, 'will try again'));
  }

  const unwatch = core.store.watch(KEYS.worker(name), wake);
  wake();

  return {
    // The caller's commit has already started a round, so the caller must get that round's failure too.
    settle: async () => void (await Promise.all([underWay, nextRound()])),
    async stop() {
      closed = true;
      unwatch();
      await core.locks(`supervise ${name}`, async () => {
        cancelAlarm();
        await jobs.replace(undefined);
        const endingRunId = active?.handle.endsOnDetach ? active.runId : undefined;
        if (active) await recordPlace(deps, name, active).catch(() => {});
        await detach();
        if (endingRunId)
          await giveUpRun(deps, name, endingRunId, {
            code: 'start_failed',
            message: 'The worker ended when bridged stopped.',
          });
      });
    },
  };
}
