// Codex's transcripts, which it calls rollouts.

import { join } from 'node:path';
import * as v from 'valibot';
import type { Status } from '../../../core/ports/agent.ts';
import { readUntrusted } from '../../untrusted-files.ts';
import { homeOf, startedFileOf } from './config.ts';
import { followLines } from './follow-lines.ts';

const rolloutsOf = (dir: string): string => join(homeOf(dir), 'sessions');

const TurnEvent = v.object({
  type: v.literal('event_msg'),
  timestamp: v.string(),
  payload: v.object({
    type: v.picklist(['task_started', 'task_complete', 'turn_aborted']),
    turn_id: v.string(),
    error: v.nullish(v.object({ message: v.string() })),
  }),
});

function readTurnEvent(raw: unknown): (v.InferOutput<typeof TurnEvent>['payload'] & { at: string }) | undefined {
  const { success, output } = v.safeParse(TurnEvent, raw);
  return success ? { at: output.timestamp, ...output.payload } : undefined;
}

/** A model error fires no hook, and over ACP looks like an answer. Only the rollout shows the difference. */
export function watchRollouts(dir: string): () => Promise<Status> {
  const newEvents = followLines(rolloutsOf(dir), readTurnEvent);
  // An earlier process may have died in a turn.
  const started = readUntrusted(startedFileOf(dir)).catch(() => '');
  let idle = true;
  return async () => {
    const since = await started;
    const last = (await newEvents()).findLast(({ at }) => at >= since);
    if (last) idle = last.type !== 'task_started';
    return { idle, failed: last?.error ? { id: last.turn_id, error: last.error.message } : undefined };
  };
}
