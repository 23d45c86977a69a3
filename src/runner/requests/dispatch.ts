import { hostname } from 'node:os';
import { HOST_NAMES } from '../../core/config/schema.ts';
import type { Instruction, RunnerRequest } from '../../core/model/records/runner.ts';
import type { Core } from '../../core/ports/core.ts';
import { dropRequest, type HostSurvey, hasExpired, type RunnerAnswers } from '../../core/services/runner-rpc.ts';
import { INDEXES, KEYS, readTimedEntry } from '../../core/state/keys.ts';
import { retryCommit } from '../../core/state/retry-commit.ts';
import { readerOf, transact } from '../../core/state/transaction.ts';
import { BridgeError, messageOf, type Problem, problemOf } from '../../core/util/errors.ts';
import { probe } from '../admission.ts';
import type { RunnerDeps } from '../deps.ts';
import { actOnChanges, diffOf } from './changes.ts';
import { collectGarbage } from './gc.ts';
import { clear, ensure, type Settle, spawn, stop } from './lifecycle.ts';
import { validateDelegation } from './validate-delegation.ts';

const BATCH = 1000;

export interface RequestDispatcher {
  /** Starts handling every request that has not been seen yet. */
  check(): Promise<void>;
  /** Resolves when the requests under way have been answered. */
  drain(): Promise<void>;
}

/** A refusal may name a worker's files, or quote its output. */
const redacted = (core: Core, problem: Problem): Problem => ({
  ...problem,
  message: core.redact(problem.message),
  ...(problem.paths && { paths: problem.paths.map((path) => core.redact(path)) }),
});

export function dispatchRequests(deps: RunnerDeps, settle: Settle): RequestDispatcher {
  const { core } = deps;
  const taken = new Map<string, Promise<void>>();

  async function answer(id: string, { instruction }: RunnerRequest): Promise<void> {
    const subject = 'name' in instruction ? instruction.name : undefined;
    const answer = await core
      .locks(`request ${subject ?? id}`, () => perform(deps, settle, instruction))
      .then(
        (value) => ({ value }),
        (error) => ({ problem: redacted(core, problemOf(error, 'host_unavailable')) }),
      );
    if ('problem' in answer)
      core.log.warn({ order: instruction.kind, session: subject, code: answer.problem.code }, 'refused');
    await retryCommit(deps, () =>
      transact(core, KEYS.runnerRequest(id), async (tx) => {
        const request = await tx.get(KEYS.runnerRequest(id));
        if (request) tx.put(KEYS.runnerRequest(id), { ...request, answer });
      }),
    ).catch((error) => core.log.warn({ err: error }, 'could not answer a request'));
  }

  async function check(): Promise<void> {
    const entries = await core.store.list(INDEXES.runnerRequests(deps.name), BATCH);
    const open = new Set(entries);
    for (const [entry, answered] of taken) if (!open.has(entry)) void answered.then(() => taken.delete(entry));
    for (const entry of entries) {
      const { id } = readTimedEntry(entry);
      const request = await readerOf(core).get(KEYS.runnerRequest(id));
      // Nobody is waiting for a request that has expired, or that was meant for a runner that has died.
      if (!request || request.instance !== deps.instance || hasExpired(core, request)) {
        await transact(core, KEYS.runnerRequest(id), async (tx) => dropRequest(tx, deps.name, entry, id));
      } else if (!taken.has(entry) && !request.answer && !deps.stopped.aborted) taken.set(entry, answer(id, request));
    }
  }

  return {
    check: () => core.locks('requests', check),
    drain: () => core.locks('requests', async () => void (await Promise.all(taken.values()))),
  };
}

function perform(deps: RunnerDeps, settle: Settle, instruction: Instruction): Promise<unknown> {
  switch (instruction.kind) {
    case 'spawn':
      return spawn(deps, settle, instruction);
    case 'ensure':
      return ensure(deps, settle, instruction);
    case 'vet':
      return validateDelegation(deps, instruction);
    case 'diff':
      return diffOf(deps, instruction.taskId);
    case 'change':
      return actOnChanges(deps, settle, instruction);
    case 'gc':
      return collectGarbage(deps, instruction);
    case 'stop':
      return stop(deps, settle, instruction.name);
    case 'clear':
      return clear(deps, settle, instruction.name);
    case 'focus':
      return focus(deps, instruction.name);
    case 'survey':
      return survey(deps);
  }
}

async function focus({ core, hosts }: RunnerDeps, name: string): Promise<RunnerAnswers['focus']> {
  const worker = await readerOf(core).get(KEYS.worker(name));
  const place = worker?.run?.place;
  const show = worker && hosts[worker.host].focus;
  if (!show || !place?.paneId) {
    const reason = show ? 'it is not running' : `its host is ${worker?.host}`;
    throw new BridgeError('conflict', `${name} has no terminal: ${reason}.`, '`bridged logs` shows what a task does.');
  }
  return { host: worker.host, machine: hostname(), socket: await show(place), pane_id: place.paneId };
}

async function survey({ hosts }: RunnerDeps): Promise<HostSurvey[]> {
  const surveys = HOST_NAMES.map(async (host): Promise<HostSurvey[]> => {
    const look = hosts[host].survey;
    if (!look) return [];
    const nothing = (error: string | undefined): HostSurvey[] => [{ host, workspaces: [], agents: [], error }];
    const { available, reason } = await probe(hosts[host]);
    if (!available) return nothing(reason);
    return look().then(
      (seen) => [{ host, ...seen }],
      (error) => nothing(messageOf(error)),
    );
  });
  return (await Promise.all(surveys)).flat();
}
