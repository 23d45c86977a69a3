import * as v from 'valibot';
import { findSession } from '../services/sessions.ts';
import { changesAfter, type FeedEvents, presentCursor } from '../state/events.ts';
import { requireTask } from '../state/registry.ts';
import { readerOf } from '../state/transaction.ts';
import { problemOf } from '../util/errors.ts';
import { pause } from '../util/pause.ts';
import type { FeedEvent } from '../views/schemas.ts';
import { taskSummary } from '../views/task.ts';
import { id } from './fields.ts';
import { OWNER, operation } from './operation.ts';

const RETRY_MS = 500;

export interface Subscription {
  /** The first events. A new subscription to one task starts with its current state, so that its end is not missed. */
  opening: FeedEvents;
  /** The next changes that pass the filter, or none after `ms`. Returns nothing once the subscription is over. */
  next(ms: number): Promise<FeedEvents | undefined>;
  close(): void;
}

export const subscribe = operation(
  OWNER,
  { task_id: v.optional(id), session: v.optional(id), after: v.optional(id) },
  async ({ core, signal }, { task_id, session, after }): Promise<Subscription> => {
    const reader = readerOf(core);
    let cursor = after ?? (await presentCursor(core));
    const task = task_id && !after ? await requireTask(reader, task_id, core.clock.now()) : undefined;
    const name = session && ((await findSession(reader, session))?.name ?? session);
    const matches = ({ event, data }: FeedEvent): boolean =>
      (!task_id || (event === 'task' && data.task_id === task_id)) && (!name || data.session === name);

    const over = new AbortController();
    const leave = core.waits.enter();
    const close = (): void => over.abort();
    core.metrics.subscribers.events++;
    let forget: (() => void) | undefined;
    over.signal.addEventListener('abort', () => {
      core.metrics.subscribers.events--;
      leave();
      forget?.();
    });
    forget = core.waits.onClose(close);
    signal?.addEventListener('abort', close);
    if (signal?.aborted) close();

    async function waitOutOutage(error: unknown): Promise<FeedEvents> {
      if (problemOf(error).code !== 'storage_unavailable') throw error;
      await pause(core.clock, RETRY_MS);
      return { cursor, missed: false, changes: [] };
    }

    return {
      opening: { cursor, missed: false, changes: task ? [{ id: cursor, event: 'task', data: taskSummary(task) }] : [] },
      close,
      async next(ms) {
        for (const until = core.clock.now() + ms; !over.signal.aborted; ) {
          const page = await changesAfter(core, cursor, until - core.clock.now(), over.signal).catch(waitOutOutage);
          const changes = page.changes.filter(matches);
          cursor = page.cursor;
          if (changes.length > 0 || page.missed || core.clock.now() >= until) return { ...page, changes };
        }
        return undefined;
      },
    };
  },
);
