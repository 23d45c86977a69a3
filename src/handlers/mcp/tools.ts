import { allTiers } from '../../core/config/lookup.ts';
import type { Config } from '../../core/config/schema.ts';
import { cancel } from '../../core/operations/cancel.ts';
import { actOnChanges } from '../../core/operations/changes.ts';
import { delegate } from '../../core/operations/delegate.ts';
import { answer, ask } from '../../core/operations/questions.ts';
import { reply } from '../../core/operations/reply.ts';
import { send } from '../../core/operations/send.ts';
import { status } from '../../core/operations/status.ts';
import { wait } from '../../core/operations/wait.ts';
import { spawn, stop } from '../../core/operations/workers.ts';
import { ADDS, ENDS, READS, type Tool } from './tool.ts';

export const INSTRUCTIONS =
  'Workers run on cheaper models. Delegate work that is self-contained and easy to check, such as a search, a summary, tests or a routine edit, and keep design and review for yourself. Use bridge_delegate for one job, or bridge_send to keep a conversation; a worker sees only what you write. For parallel jobs, pass wait_s: 0 and then call bridge_wait once. An unfinished task keeps running: collect it with bridge_wait, and never send it again. Meet needs_input with bridge_answer. If a result has `changes`, review and merge that branch. After a compaction, bridge_status with no arguments lists all that is unfinished or unread.';

export function toolsFor(config: Config): Tool[] {
  const tiers = allTiers(config).map(({ name, description }) => (description ? `${name} (${description})` : name));
  return [
    {
      name: 'bridge_send',
      description:
        "Give a worker agent a task and wait for its result. It sees none of your conversation, so say all it needs. If `outcome` is queued or working, it is still going: call bridge_wait with the task_id, and don't send it again.",
      operation: send,
      handsOff: true,
      annotations: ADDS,
    },
    {
      name: 'bridge_delegate',
      description:
        'Hand one job to a fresh worker of the `target` tier, which sees only `task` and `context`. If `outcome` is needs_input, call bridge_answer. If it is queued or working, call bridge_wait; a worker may end its turn instead, and is woken with the result.',
      operation: delegate,
      annotations: ADDS,
      handsOff: true,
      listedFor: 'delegators',
    },
    {
      name: 'bridge_ask',
      description:
        'Ask whoever gave you your task a question. If no `answer` has come when this returns, end your turn: you are woken with it.',
      operation: ask,
      annotations: ADDS,
    },
    {
      name: 'bridge_answer',
      description:
        "Answer a task's `question`, and go on waiting for the task. Allow a permission only if your user would.",
      operation: answer,
      annotations: ADDS,
      handsOff: true,
      listedFor: 'creators',
    },
    {
      name: 'bridge_reply',
      description: 'For workers: finish your task with its result. Nothing else finishes it.',
      operation: reply,
      annotations: { ...ADDS, idempotentHint: true },
    },
    {
      name: 'bridge_status',
      description:
        "Read a task (task_id) or a worker (session). With neither, list your unfinished and unread tasks. A worker gets its task's text as `message`. If `next_offset` is there, the text goes on: pass it as `offset`.",
      operation: status,
      annotations: READS,
    },
    {
      name: 'bridge_wait',
      description:
        'Wait until any or all of these tasks have ended, or one has a question, and get their results. Call it again for those still going. Read on from a `next_offset` with bridge_status.',
      operation: wait,
      listedFor: 'creators',
      annotations: READS,
    },
    {
      name: 'bridge_cancel',
      description: 'Cancel a task and all it delegated, and interrupt its worker. Edits already made stay.',
      operation: cancel,
      listedFor: 'creators',
      annotations: ENDS,
    },
    {
      name: 'bridge_apply',
      description: "Put a delegation's pending changes in your folder, undo that, or discard them.",
      operation: actOnChanges,
      annotations: ENDS,
    },
    {
      name: 'bridge_spawn',
      description: `Start another worker, for parallel work or another tier, and get its \`session\` for bridge_send. Tiers: ${tiers.join('; ') || 'none are configured'}.`,
      operation: spawn,
      annotations: ADDS,
    },
    {
      name: 'bridge_stop',
      description: 'Stop a worker, and cancel its unfinished tasks.',
      operation: stop,
      annotations: ENDS,
    },
  ];
}
