import { expect, test } from 'vitest';
import { nextAction, nextJob } from '../../../src/runner/supervisor/next-action.ts';

const run = { id: 'run', place: {}, ready: true };
const inTurn = { ...run, turn: { ours: true } };
const interrupted = { ...inTurn, interruptedAt: 1 };
const connected = { runId: 'run', takesPrompts: true, hasUnsentPrompt: false };
const queue = ['next'];
const isolated = { isolation: 'worktree' };
const atWork = { work: { children: [] }, progress: { questions: [], updates: [] } };
const inReview = { ...atWork, review: { phase: 'done' } };
const asking = { ...atWork, progress: { questions: [{}], updates: [] } };
const answered = { ...atWork, work: { children: [{}] }, progress: { questions: [], updates: [{}] } };

test.each([
  ['a worker with nothing to do', {}, {}, 'wait'],
  ['a queued task and no run', { queue }, {}, 'start'],
  ['a worker that was spawned', { wanted: true }, {}, 'start'],
  ['a delegation that has no slot', { queue, held: true, rules: isolated }, {}, 'wait'],
  ['no worktree yet', { queue, rules: isolated }, {}, 'wait', 'prepare'],
  ['a worktree that is ready', { queue, rules: isolated, worktree: { ready: {} } }, {}, 'start'],
  ["a child in its parent's worktree", { queue, rules: isolated, job: { inWorktree: true } }, {}, 'start'],
  ['a run that has just started', { run: { id: 'run' } }, { connected }, 'record_place'],
  ['a run that ended as it started', { leftover: { id: 'run' } }, { connected }, 'record_place'],
  ['a run that has ended', { leftover: run }, { connected }, 'detach'],
  ['its processes, before another start', { leftover: run, queue }, {}, 'release_leftover'],
  ['a run from before a restart', { run }, {}, 'adopt'],
  ['an idle run', { run }, { connected }, 'wait'],
  ['a queued task and an idle run', { run, queue }, { connected }, 'prompt'],
  ['a queued task and a run that is not ready', { run: { ...run, ready: undefined }, queue }, { connected }, 'wait'],
  ['a queued task and a busy run', { run: inTurn, queue }, { connected }, 'wait'],
  ['an attached worker', { run, queue }, { connected: { ...connected, takesPrompts: false } }, 'wait'],
  [
    'a prompt that was not sent',
    { run: inTurn },
    { connected: { ...connected, hasUnsentPrompt: true } },
    'send_committed',
  ],
  ['a turn that ended with no reply', { run, task: atWork }, { connected }, 'prompt'],
  ['a turn that ended on a question', { run, task: asking }, { connected }, 'wait'],
  ['an update, while a child is open', { run, task: answered }, { connected }, 'prompt'],
  ['an obstacle that blocks nothing', { run: { ...run, obstacle: 'a draft' } }, { connected }, 'clear_obstacle'],
  ['a cancelled task', { run: interrupted }, { connected }, 'interrupt'],
  [
    'a turn that was interrupted already',
    { run: interrupted },
    { connected: { ...connected, interrupted: 1 } },
    'wait',
  ],
  ['a reply', { run: inTurn, task: inReview }, { connected }, 'wait', 'review'],
  ['a reply whose worker died', { task: inReview, queue }, {}, 'wait', 'review'],
  ['a reply, while a child has the folder', { run, task: inReview }, { connected, folderInUse: true }, 'wait'],
  ['unsaved work, before the next task', { run, unsaved: 'id', queue }, { connected }, 'save_work'],
  ['unsaved work, during a turn', { run: inTurn, unsaved: 'id' }, { connected }, 'wait'],
  ['unsaved work, before a stop', { unsaved: 'id', stopping: true }, {}, 'save_work'],
  ['a stop, while a child has the folder', { unsaved: 'id', stopping: true }, { folderInUse: true }, 'wait'],
  ['a stop', { stopping: true }, {}, 'remove'],
])('%s', (_, { task, ...fields }, seen, action, job) => {
  const pair = { worker: { queue: [], generation: 1, rules: {}, current: task && 'id', ...fields }, task };
  const observed = { folderInUse: false, ...seen };
  expect([nextAction(pair, observed), nextJob(pair, observed)]).toEqual([action, job]);
});
