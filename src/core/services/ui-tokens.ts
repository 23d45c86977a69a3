// How a browser gets the owner's rights without the owner's token: a link that is good once, and then a session.

import type { Core } from '../ports/core.ts';
import { INDEXES, KEYS, timedEntry, type UiToken } from '../state/keys.ts';
import { type Reader, type Tx, transact } from '../state/transaction.ts';
import { BridgeError } from '../util/errors.ts';
import { newToken, sha256 } from '../util/hashing.ts';

const LIFE_MS: Record<UiToken['kind'], number> = { link: 5 * 60_000, page: 24 * 3_600_000 };

/** A new owner's token invalidates every link and page token. */
const idOf = (ownerHash: string, secret: string): string => sha256(ownerHash + secret);

export function issueUiToken(tx: Tx, ownerHash: string, kind: UiToken['kind']): { secret: string; expiresAt: number } {
  const [secret, expiresAt] = [newToken(), tx.now + LIFE_MS[kind]];
  const id = idOf(ownerHash, secret);
  tx.put(KEYS.uiToken(id), { kind, expiresAt });
  tx.index(INDEXES.uiTokenExpiry, timedEntry(expiresAt, id), true);
  return { secret, expiresAt };
}

export async function isValidUiToken(
  reader: Reader,
  ownerHash: string,
  secret: string,
  kind: UiToken['kind'],
  now: number,
): Promise<boolean> {
  const stored = await reader.get(KEYS.uiToken(idOf(ownerHash, secret)));
  return stored?.kind === kind && stored.expiresAt > now;
}

/** Returns the token of the session that the link opens. */
export function redeemLink(core: Core, ownerHash: string, code: string): Promise<string> {
  return transact(core, INDEXES.uiTokenExpiry, async (tx) => {
    if (!(await isValidUiToken(tx, ownerHash, code, 'link', tx.now)))
      throw new BridgeError(
        'unauthorized',
        'This link has been used, or is too old.',
        'Run `bridged ui` for a new one.',
      );
    tx.remove(KEYS.uiToken(idOf(ownerHash, code)));
    return issueUiToken(tx, ownerHash, 'page').secret;
  });
}
