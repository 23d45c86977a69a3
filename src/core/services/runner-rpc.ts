import type { FileReference } from '../model/records/delegation.ts';
import type { Instruction, RunnerRequest } from '../model/records/runner.ts';
import type { Worker } from '../model/records/worker.ts';
import { nowAwake } from '../model/sleep.ts';
import type { Core } from '../ports/core.ts';
import type { Survey } from '../ports/host.ts';
import { INDEXES, KEYS, type Key, timedEntry } from '../state/keys.ts';
import { readerOf, type Tx, transact } from '../state/transaction.ts';
import { waitFor } from '../state/waits.ts';
import { BridgeError, errorFrom } from '../util/errors.ts';
import type { ArtifactsView } from '../views/schemas.ts';
import { liveRunners, noRunner, type Runner } from './runners.ts';

const REQUEST_MS = 45_000;
const POLL_MS = 3000;

export interface HostSurvey extends Survey {
  host: Worker['host'];
  error?: string;
}

/** A delegation that has passed the runner's checks. The paths of its context are relative to `cwd`. */
export interface ValidatedDelegation extends Pick<Worker, 'host' | 'cwd'> {
  context: FileReference[];
  /** `WORKING`, or the commit that a ref named. */
  base?: string;
  warning?: string;
}

export interface RunnerAnswers {
  vet: ValidatedDelegation;
  diff: string;
  change: undefined;
  gc: ArtifactsView;
  spawn: string;
  ensure: string;
  stop: undefined;
  clear: undefined;
  focus: { host: Worker['host']; machine: string; socket: string; pane_id: string };
  survey: HostSurvey[];
}

export const hasExpired = (core: Core, { expiresAt }: RunnerRequest): boolean =>
  expiresAt <= nowAwake(core.clock, expiresAt - REQUEST_MS);

export function dropRequest(tx: Tx, runner: string, entry: string, id: string): void {
  tx.remove(KEYS.runnerRequest(id));
  tx.index(INDEXES.runnerRequests(runner), entry, false);
}

/** Gives up early on a runner that has died. */
async function awaitAnswer(
  core: Core,
  key: Key<RunnerRequest>,
  { name, instance }: Runner,
): Promise<RunnerRequest | undefined> {
  const isOver = (request: RunnerRequest | undefined): boolean => !request || request.answer !== undefined;
  for (let pollsLeft = REQUEST_MS / POLL_MS; ; ) {
    const request = await waitFor(core, {
      keys: [key],
      ms: POLL_MS,
      read: () => readerOf(core).get(key),
      until: isOver,
    });
    if (isOver(request) || --pollsLeft === 0 || (request && hasExpired(core, request))) return request;
    if ((await liveRunners(core, [name]))[0]?.instance !== instance) return request;
  }
}

/** Asks a runner for something through the store, and returns its answer or throws its error. */
export async function callRunner<I extends Instruction>(
  core: Core,
  runner: string,
  instruction: I,
): Promise<RunnerAnswers[I['kind']]> {
  const [lease] = await liveRunners(core, [runner]);
  if (!lease) throw noRunner([runner]);

  const id = core.newId();
  const key = KEYS.runnerRequest(id);
  const entry = timedEntry(core.clock.now(), id);
  await transact(core, key, async (tx) => {
    tx.put(key, { instruction, instance: lease.instance, expiresAt: tx.now + REQUEST_MS });
    tx.index(INDEXES.runnerRequests(runner), entry, true);
  });
  const request = await awaitAnswer(core, key, lease);
  // The runner deletes an expired request anyway, so a failure here must not lose the answer.
  await transact(core, key, async (tx) => dropRequest(tx, runner, entry, id)).catch(() => {});

  if (!request?.answer) {
    const hint = `It may still have happened: ${'taskId' in instruction ? 'read the task again' : 'GET /sessions shows the workers'}.`;
    throw new BridgeError('host_unavailable', `The runner did not answer the ${instruction.kind} request.`, hint);
  }
  if (request.answer.problem) throw errorFrom(request.answer.problem);
  return request.answer.value as RunnerAnswers[I['kind']];
}
