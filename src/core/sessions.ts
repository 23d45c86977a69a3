import { BridgeError } from './errors.ts';
import { KEYS, type Worker } from './records.ts';
import { allWorkers } from './registry.ts';
import type { Reader } from './transaction.ts';

export const DEFAULT_SESSION = 'default';

/** A session goes by its worker's name, its agent's own session id, or its pane id. */
export async function findSession(reader: Reader, session: string): Promise<Worker | undefined> {
  const named = await reader.get(KEYS.worker(session));
  if (named || session === DEFAULT_SESSION) return named;
  return (await allWorkers(reader)).find(
    ({ conversation, run, leftover }) => conversation?.id === session || (run ?? leftover)?.place?.paneId === session,
  );
}

export function unknownSession(session: string): BridgeError {
  const hint =
    session === DEFAULT_SESSION ? 'It starts with the first task sent to it.' : 'bridge_spawn starts a worker.';
  return new BridgeError('unknown_session', `There is no session ${JSON.stringify(session)}.`, hint);
}

export async function requireSession(reader: Reader, session: string): Promise<Worker> {
  const worker = await findSession(reader, session);
  if (!worker) throw unknownSession(session);
  return worker;
}
