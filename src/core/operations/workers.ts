import * as v from 'valibot';
import { hostOf, requireTier } from '../config/lookup.ts';
import { NAME } from '../config/schema.ts';
import { stopIfGone } from '../services/resolve-worker.ts';
import { callRunner } from '../services/runner-rpc.ts';
import { runnerFor } from '../services/runners.ts';
import { findSession, requireSession, unstartedSession } from '../services/sessions.ts';
import { KEYS } from '../state/keys.ts';
import { readerOf } from '../state/transaction.ts';
import { newToken, sha256 } from '../util/hashing.ts';
import type { SessionView } from '../views/schemas.ts';
import { sessionView } from '../views/session.ts';
import { id } from './fields.ts';
import { OWNER, operation } from './operation.ts';

const workerName = v.pipe(v.string(), v.regex(NAME, 'must be up to 64 letters, digits, dots, dashes or underscores'));

export const spawn = operation(
  OWNER,
  {
    tier: id,
    name: v.optional(workerName),
    cwd: v.optional(v.pipe(v.string(), v.nonEmpty(), v.maxLength(4096), v.description('Default: the project folder.'))),
  },
  async ({ core }, { tier, name, cwd }): Promise<SessionView & { token?: string }> => {
    const tierConfig = requireTier(core.config, tier);
    // The token is created here, so that only its hash passes through the store.
    const token = hostOf(core.config, tierConfig) === 'attached' ? newToken() : undefined;
    const tokenHash = token && sha256(token);
    const existing = name === undefined ? undefined : await readerOf(core).get(KEYS.worker(name));
    const runner = await runnerFor(core, tierConfig);
    if (existing && existing.runner !== runner) await stopIfGone(core, existing);
    const session = await callRunner(core, runner, { kind: 'spawn', tier, name, cwd, tokenHash });
    return { ...sessionView(await requireSession(readerOf(core), session)), token };
  },
);

export const stop = operation(OWNER, { session: id }, async ({ core }, { session }) => {
  const { name, runner } = await requireSession(readerOf(core), session);
  await callRunner(core, runner, { kind: 'stop', name });
  return { session: name, state: 'gone' };
});

export const clear = operation(OWNER, { session: id }, async ({ core }, { session }) => {
  const worker = await findSession(readerOf(core), session);
  if (!worker) return unstartedSession(core.config, session);
  await callRunner(core, worker.runner, { kind: 'clear', name: worker.name });
  return sessionView(
    (await findSession(readerOf(core), worker.name)) ?? { ...worker, run: undefined, current: undefined, queue: [] },
  );
});

export const focus = operation(OWNER, { session: id }, async ({ core }, { session }) => {
  const { name, runner } = await requireSession(readerOf(core), session);
  return callRunner(core, runner, { kind: 'focus', name });
});
