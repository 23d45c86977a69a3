import { setTimeout as sleep, setImmediate as yieldToSockets } from 'node:timers/promises';
import type { Core } from '../../core/ports/core.ts';
import { changesAfter } from '../../core/state/events.ts';

const RETRY_MS = 1000;

/** Broadcasts each async task that ends after `cursor`, until `stopped` is aborted and none is left. */
export async function broadcastEndings(
  core: Core,
  cursor: string,
  broadcast: (line: string) => void,
  stopped: AbortSignal,
): Promise<void> {
  for (let after = cursor; ; await yieldToSockets()) {
    const page = await changesAfter(core, after, Number.POSITIVE_INFINITY, stopped).catch(async (error) => {
      core.log.warn({ err: error }, 'could not read the changes');
      await sleep(RETRY_MS, undefined, { signal: stopped }).catch(() => {});
    });
    if (page?.missed) core.log.warn({}, 'some endings were not broadcast');
    for (const change of page?.changes ?? []) {
      if (change.event !== 'task' || !change.endsAsyncTask) continue;
      const params = { progressToken: change.data.task_id, progress: 100, total: 100, message: change.data.status };
      broadcast(JSON.stringify({ jsonrpc: '2.0', method: 'notifications/progress', params }));
    }
    if (stopped.aborted && !page?.changes.length) return;
    after = page?.cursor ?? after;
  }
}
