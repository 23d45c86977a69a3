import { allTiers } from '../../core/config/lookup.ts';
import type { Config } from '../../core/config/schema.ts';
import { cancel } from '../../core/operations/cancel.ts';
import { actOnChanges } from '../../core/operations/changes.ts';
import { delegate } from '../../core/operations/delegate.ts';
import { answer, ask } from '../../core/operations/questions.ts';
import { reply } from '../../core/operations/reply.ts';
import { sendOrSteer } from '../../core/operations/send.ts';
import { status } from '../../core/operations/status.ts';
import { steer } from '../../core/operations/steer.ts';
import { wait } from '../../core/operations/wait.ts';
import { spawn, stop } from '../../core/operations/workers.ts';
import { targetsFor } from '../../core/policy/delegation.ts';
import { ADDS, ENDS, READS, type Tool } from './tool.ts';

export const INSTRUCTIONS = [
  'Workers run on cheaper models. Delegate work that takes many steps and is easy to check: a failing test, a routine edit, new tests, a search. Keep design, review and one-line edits for yourself.',
  'A worker sees none of your conversation. Give bridge_delegate the goal, the files, the limits and how to tell that it is done, and ask for a short result.',
  'One call waits for the result. If that says the change is applied, it is in your folder; do not redo it or rerun a check that passed. Otherwise review it, then call bridge_apply or merge its branch. If it is nearly right, delegate what is missing with `continue`.',
  'For parallel jobs, pass wait_s: 0 and then call bridge_wait once, with mode: all. Never send an unfinished task again. After a compaction, bridge_status with no arguments lists all that is unfinished or unread.',
].join(' ');

export function toolsFor(config: Config): Tool[] {
  // bridge_delegate describes the other tiers.
  const targets = targetsFor(config, { role: 'owner' }).map(({ name }) => name);
  const tiers = allTiers(config).map(({ name, description }) =>
    description && !targets.includes(name) ? `${name} (${description})` : name,
  );
  return [
    {
      name: 'bridge_send',
      description:
        'Give a task to a standing worker, which remembers its earlier ones, or add to an unfinished `task_id`. If it is still queued or working, call bridge_wait.',
      operation: sendOrSteer,
      readsTiers: true,
      forWorkers: {
        description: 'Add a message to an unfinished task that you delegated, and go on waiting for it.',
        operation: steer,
      },
      listedFor: 'creators',
      handsOff: true,
      annotations: ADDS,
    },
    {
      name: 'bridge_delegate',
      description:
        'Hand one job to a fresh `target` worker, which sees only `task` and `context`. On needs_input, call bridge_answer. If it is still queued or working, call bridge_wait.',
      operation: delegate,
      readsTiers: true,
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
      description: "Answer a task's `question`, and go on waiting. Allow a permission only if your user would.",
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
        "Read a task (task_id) or a worker (session). With neither, list your unfinished and unread tasks. A worker gets its task's text as `message`. To read on, pass `next_offset` as `offset`.",
      operation: status,
      annotations: READS,
    },
    {
      name: 'bridge_wait',
      description: "Get these tasks' results, once any or all have ended or one has a question.",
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
      description: `Start a standing worker, and get its \`session\` for bridge_send. Tiers: ${tiers.join('; ') || 'none are configured'}.`,
      operation: spawn,
      readsTiers: true,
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
