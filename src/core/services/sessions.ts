import { defaultTierName } from '../config/lookup.ts';
import type { Config } from '../config/schema.ts';
import type { Worker } from '../model/records/worker.ts';
import { KEYS } from '../state/keys.ts';
import { saveWorker } from '../state/registry.ts';
import type { Reader, Tx } from '../state/transaction.ts';
import { allWorkers, type NewWorker, newWorker } from '../state/worker-index.ts';
import { BridgeError } from '../util/errors.ts';
import type { SessionView } from '../views/schemas.ts';

export const DEFAULT_SESSION = 'default';
const STARTS_ON_USE = 'It starts with the first task sent to it.';

/** Adds a worker, under the wanted name or a new one, and returns that name. */
export async function createWorker(tx: Tx, fields: NewWorker, wanted?: string): Promise<string> {
  const worker = await newWorker(tx, fields, wanted);
  saveWorker(tx, undefined, worker);
  return worker.name;
}

/** A session goes by its worker's name, its agent's own session id, or its pane id. */
export async function findSession(reader: Reader, session: string): Promise<Worker | undefined> {
  const named = await reader.get(KEYS.worker(session));
  if (named || session === DEFAULT_SESSION) return named;
  return (await allWorkers(reader)).find(
    ({ conversation, run, leftover }) => conversation?.id === session || (run ?? leftover)?.place?.paneId === session,
  );
}

export function unknownSession(session: string): BridgeError {
  const hint = session === DEFAULT_SESSION ? STARTS_ON_USE : 'bridge_spawn starts a worker.';
  return new BridgeError('unknown_session', `There is no session ${JSON.stringify(session)}.`, hint);
}

/** The default session is there to be asked about, and cleared, before anything has started it. */
export function unstartedSession(config: Config, session: string): SessionView {
  const tier = session === DEFAULT_SESSION ? defaultTierName(config) : undefined;
  if (tier === undefined) throw unknownSession(session);
  return { session, tier, state: 'gone', reason: STARTS_ON_USE, queued: 0 };
}

export async function requireSession(reader: Reader, session: string): Promise<Worker> {
  const worker = await findSession(reader, session);
  if (!worker) throw unknownSession(session);
  return worker;
}
