// How a browser gets the owner's rights without the owner's token: a link that is good once, and then a session.

import { BridgeError } from './errors.ts';
import { newToken, sha256 } from './hashing.ts';
import type { Core } from './ports.ts';
import { INDEXES, KEYS, type Pass, timedEntry } from './records.ts';
import { type Reader, type Tx, transact } from './transaction.ts';

const LIFE_MS: Record<Pass['kind'], number> = { link: 5 * 60_000, page: 24 * 3_600_000 };

/** A new owner's token voids every pass. */
const idOf = (ownerHash: string, secret: string): string => sha256(ownerHash + secret);

export function issuePass(tx: Tx, ownerHash: string, kind: Pass['kind']): { secret: string; expiresAt: number } {
  const [secret, expiresAt] = [newToken(), tx.now + LIFE_MS[kind]];
  const id = idOf(ownerHash, secret);
  tx.put(KEYS.pass(id), { kind, expiresAt });
  tx.index(INDEXES.passExpiry, timedEntry(expiresAt, id), true);
  return { secret, expiresAt };
}

export async function holdsPass(
  reader: Reader,
  ownerHash: string,
  secret: string,
  kind: Pass['kind'],
  now: number,
): Promise<boolean> {
  const pass = await reader.get(KEYS.pass(idOf(ownerHash, secret)));
  return pass?.kind === kind && pass.expiresAt > now;
}

/** Gives the token of the session that the link opens. */
export function redeemLink(core: Core, ownerHash: string, code: string): Promise<string> {
  return transact(core, INDEXES.passExpiry, async (tx) => {
    if (!(await holdsPass(tx, ownerHash, code, 'link', tx.now)))
      throw new BridgeError(
        'unauthorized',
        'This link has been used, or is too old.',
        'Run `bridged ui` for a new one.',
      );
    tx.remove(KEYS.pass(idOf(ownerHash, code)));
    return issuePass(tx, ownerHash, 'page').secret;
  });
}
