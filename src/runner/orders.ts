import { hostname } from 'node:os';
import { HOST_NAMES } from '../core/config.ts';
import { BridgeError, messageOf, problemOf } from '../core/errors.ts';
import { dropOrder, type HostSurvey, type OrderAnswers } from '../core/orders.ts';
import { INDEXES, type Instruction, KEYS, type Order, readTimedEntry } from '../core/records.ts';
import { readerOf, transact } from '../core/transaction.ts';
import { probe } from './admission.ts';
import type { RunnerDeps } from './deps.ts';
import { persist } from './persist.ts';
import { clear, ensure, type Settle, spawn, stop } from './spawning.ts';
import { vet } from './vetting.ts';

const BATCH = 1000;

export interface OrderDesk {
  /** Starts on every order that it has not seen yet. */
  check(): Promise<void>;
  /** Resolves when those under way have been answered. */
  drain(): Promise<void>;
}

export function takeOrders(deps: RunnerDeps, settle: Settle): OrderDesk {
  const { core } = deps;
  const taken = new Map<string, Promise<void>>();

  async function answer(id: string, { instruction }: Order): Promise<void> {
    const subject = 'name' in instruction ? instruction.name : undefined;
    const answer = await core
      .locks(`order ${subject ?? id}`, () => carryOut(deps, settle, instruction))
      .then(
        (value) => ({ value }),
        (error) => ({ problem: problemOf(error, 'host_unavailable') }),
      );
    if ('problem' in answer)
      core.log.warn({ order: instruction.kind, session: subject, code: answer.problem.code }, 'refused');
    await persist(deps, () =>
      transact(core, KEYS.order(id), async (tx) => {
        const order = await tx.get(KEYS.order(id));
        if (order) tx.put(KEYS.order(id), { ...order, answer });
      }),
    ).catch((error) => core.log.warn({ err: error }, 'could not answer an order'));
  }

  async function check(): Promise<void> {
    const entries = await core.store.list(INDEXES.orders(deps.name), BATCH);
    const open = new Set(entries);
    for (const [entry, answered] of taken) if (!open.has(entry)) void answered.then(() => taken.delete(entry));
    for (const entry of entries) {
      const { id } = readTimedEntry(entry);
      const order = await readerOf(core).get(KEYS.order(id));
      // Nobody is waiting for one that has expired, or that was meant for a runner that has died.
      if (!order || order.instance !== deps.instance || order.expiresAt < core.clock.now()) {
        await transact(core, KEYS.order(id), async (tx) => dropOrder(tx, deps.name, entry, id));
      } else if (!taken.has(entry) && !order.answer && !deps.stopped.aborted) taken.set(entry, answer(id, order));
    }
  }

  return {
    check: () => core.locks('orders', check),
    drain: () => core.locks('orders', async () => void (await Promise.all(taken.values()))),
  };
}

function carryOut(deps: RunnerDeps, settle: Settle, instruction: Instruction): Promise<unknown> {
  switch (instruction.kind) {
    case 'spawn':
      return spawn(deps, settle, instruction);
    case 'ensure':
      return ensure(deps, settle, instruction);
    case 'vet':
      return vet(deps, instruction);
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

async function focus({ core, hosts }: RunnerDeps, name: string): Promise<OrderAnswers['focus']> {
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
