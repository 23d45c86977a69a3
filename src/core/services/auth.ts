import { renewLease } from '../model/attached-lease.ts';
import type { Worker } from '../model/records/worker.ts';
import type { Caller } from '../policy/access.ts';
import type { Core } from '../ports/core.ts';
import { KEYS } from '../state/keys.ts';
import { changeRun } from '../state/registry.ts';
import { type Reader, readerOf } from '../state/transaction.ts';
import { BridgeError } from '../util/errors.ts';
import { sha256 } from '../util/hashing.ts';
import { isValidUiToken } from './ui-tokens.ts';

export async function workerWithToken(reader: Reader, tokenHash: string): Promise<Worker | undefined> {
  const holder = await reader.get(KEYS.token(tokenHash));
  const worker = holder && (await reader.get(KEYS.worker(holder.worker)));
  return worker?.run?.tokenHash === tokenHash ? worker : undefined;
}

/** Tokens are compared as hashes, so the time that it takes tells nothing about them. */
export async function authenticate(core: Core, ownerHash: string, token: string | undefined): Promise<Caller> {
  if (!token) throw new BridgeError('unauthorized', 'This call needs a token.', 'Send Authorization: Bearer <token>.');
  const hash = sha256(token);
  if (hash === ownerHash) return { role: 'owner', tokenHash: hash };

  const reader = readerOf(core);
  const worker = await workerWithToken(reader, hash);
  if (!worker?.run) {
    if (await isValidUiToken(reader, ownerHash, token, 'page', core.clock.now()))
      return { role: 'owner', onPage: true };
    throw new BridgeError('unauthorized', "The token is neither the owner's nor a live worker's.");
  }
  if (worker.run.lease && worker.current) await changeRun(core, worker.name, worker.run.id, renewLease);
  return { role: 'worker', worker, runId: worker.run.id, token };
}
