import * as v from 'valibot';
import { hostOf, requireTier } from '../config.ts';
import { newToken, sha256 } from '../hashing.ts';
import { order } from '../orders.ts';
import { findSession, requireSession, unstartedSession } from '../sessions.ts';
import type { SessionView } from '../shapes.ts';
import { readerOf } from '../transaction.ts';
import { sessionView } from '../views.ts';
import { id } from './fields.ts';
import { OWNER, operation } from './operation.ts';

const workerName = v.pipe(
  v.string(),
  v.regex(/^[A-Za-z0-9][\w.-]{0,63}$/, 'must be up to 64 letters, digits, dots, dashes or underscores'),
);

export const spawn = operation(
  OWNER,
  {
    tier: id,
    name: v.optional(workerName),
    cwd: v.optional(v.pipe(v.string(), v.nonEmpty(), v.maxLength(4096), v.description('Default: the project folder.'))),
  },
  async ({ core }, { tier, name, cwd }): Promise<SessionView & { token?: string }> => {
    // Made here, so that only its hash passes through the store.
    const token = hostOf(core.config, requireTier(core.config, tier)) === 'attached' ? newToken() : undefined;
    const tokenHash = token && (await sha256(token));
    const session = await order(core, { kind: 'spawn', tier, name, cwd, tokenHash });
    return { ...sessionView(await requireSession(readerOf(core), session)), token };
  },
);

export const stop = operation(OWNER, { session: id }, async ({ core }, { session }) => {
  const { name } = await requireSession(readerOf(core), session);
  await order(core, { kind: 'stop', name });
  return { session: name, state: 'gone' };
});

export const clear = operation(OWNER, { session: id }, async ({ core }, { session }) => {
  const worker = await findSession(readerOf(core), session);
  if (!worker) return unstartedSession(core.config, session);
  await order(core, { kind: 'clear', name: worker.name });
  return sessionView(
    (await findSession(readerOf(core), worker.name)) ?? { ...worker, run: undefined, current: undefined, queue: [] },
  );
});

export const focus = operation(OWNER, { session: id }, async ({ core }, { session }) => {
  const { name } = await requireSession(readerOf(core), session);
  return order(core, { kind: 'focus', name });
});
