import { BridgeError } from '../errors.ts';
import { issuePass } from '../passes.ts';
import { INDEXES } from '../records.ts';
import { transact } from '../transaction.ts';
import { iso } from '../views.ts';
import { OWNER, operation } from './operation.ts';

export const pageLink = operation(OWNER, {}, async ({ core, caller, baseUrl }) => {
  const ownerHash = caller.role === 'owner' ? caller.tokenHash : undefined;
  if (!ownerHash) throw new BridgeError('forbidden', "Only the owner's own token makes a link.");
  const { secret, expiresAt } = await transact(core, INDEXES.passExpiry, async (tx) =>
    issuePass(tx, ownerHash, 'link'),
  );
  // In the fragment, which no server, proxy or log ever sees.
  return { url: `${baseUrl?.() ?? ''}/ui#${secret}`, expires_at: iso(expiresAt) };
});
