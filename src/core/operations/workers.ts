import * as v from 'valibot';
import { hostOf, NAME, requireTier } from '../config.ts';
import { newToken, sha256 } from '../hashing.ts';
import { order } from '../orders.ts';
import { KEYS } from '../records.ts';
import { runnerFor } from '../runners.ts';
import { findSession, requireSession, unstartedSession } from '../sessions.ts';
import type { SessionView } from '../shapes.ts';
import { dismissIfGone } from '../standing.ts';
import { readerOf } from '../transaction.ts';
import { sessionView } from '../views.ts';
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
    const recipe = requireTier(core.config, tier);
    // Made here, so that only its hash passes through the store.
    const token = hostOf(core.config, recipe) === 'attached' ? newToken() : undefined;
    const tokenHash = token && sha256(token);
    const namesake = name === undefined ? undefined : await readerOf(core).get(KEYS.worker(name));
    const runner = await runnerFor(core, recipe);
    if (namesake && namesake.runner !== runner) await dismissIfGone(core, namesake);
    const session = await order(core, runner, { kind: 'spawn', tier, name, cwd, tokenHash });
    return { ...sessionView(await requireSession(readerOf(core), session)), token };
  },
);

export const stop = operation(OWNER, { session: id }, async ({ core }, { session }) => {
  const { name, runner } = await requireSession(readerOf(core), session);
  await order(core, runner, { kind: 'stop', name });
  return { session: name, state: 'gone' };
});

export const clear = operation(OWNER, { session: id }, async ({ core }, { session }) => {
  const worker = await findSession(readerOf(core), session);
  if (!worker) return unstartedSession(core.config, session);
  await order(core, worker.runner, { kind: 'clear', name: worker.name });
  return sessionView(
    (await findSession(readerOf(core), worker.name)) ?? { ...worker, run: undefined, current: undefined, queue: [] },
  );
});

export const focus = operation(OWNER, { session: id }, async ({ core }, { session }) => {
  const { name, runner } = await requireSession(readerOf(core), session);
  return order(core, runner, { kind: 'focus', name });
});
