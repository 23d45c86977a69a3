import { issueUiToken } from '../services/ui-tokens.ts';
import { INDEXES } from '../state/keys.ts';
import { transact } from '../state/transaction.ts';
import { BridgeError } from '../util/errors.ts';
import { iso } from '../views/task.ts';
import { OWNER, operation } from './operation.ts';

export const pageLink = operation(OWNER, {}, async ({ core, caller, baseUrl }) => {
  const ownerHash = caller.role === 'owner' ? caller.tokenHash : undefined;
  if (!ownerHash) throw new BridgeError('forbidden', "Only the owner's own token makes a link.");
  const { secret, expiresAt } = await transact(core, INDEXES.uiTokenExpiry, async (tx) =>
    issueUiToken(tx, ownerHash, 'link'),
  );
  // The secret goes in the URL's fragment, which no server, proxy or log ever sees.
  return { url: `${baseUrl?.() ?? ''}/ui#${secret}`, expires_at: iso(expiresAt) };
});
