// What the lead, the user and the workers may do next. Each step acts on the world, and tells the model.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect } from 'vitest';
import * as rules from './model.ts';

const MOST_OPEN = 4;

const refused = (status, code) => ({ status, body: { error: { code } } });

/** One of the newest tasks that fit. */
function choose({ model, pick }, fits) {
  const tasks = model.tasks.filter(fits);
  return tasks.at(-1 - (pick % tasks.length));
}

const hasChanges = ({ state, edits }) => state !== undefined && Object.keys(edits).length > 0;

async function delegate({ world, model }, fields, input = {}, token = undefined) {
  if (model.tasks.filter(rules.isOpen).length >= MOST_OPEN) return;
  const { tier: target, apply } = fields;
  const { status, body } = await world.call(
    'POST /delegations',
    { target, task: 'Work.', apply, wait_s: 0, ...input },
    token,
  );
  expect({ status, body }).toMatchObject({ status: 202 });
  rules.delegate(model, { ...fields, id: body.task_id });
}

/** A worker has a file of its own, and rewrites those that it has taken over. */
function write({ world, word }, task) {
  if (!rules.hasWorktree(task)) return;
  const pathOf = (name) => join(world.workerOf(task).cwd, name);
  for (const [name, earlier] of Object.entries(task.edits)) expect(readFileSync(pathOf(name), 'utf8')).toBe(earlier);
  for (const name of [...Object.keys(task.edits), `${task.id}.txt`]) {
    writeFileSync(pathOf(name), word);
    task.edits[name] = word;
  }
}

/** Does it with the user's own words in the way, which must refuse it and survive. */
async function inConflict({ world, model }, task, action) {
  const [name] = Object.keys(task.edits);
  const path = join(world.folder, name);
  writeFileSync(path, 'the words of the user');
  expect(
    await world.call(`POST /tasks/${task.id}/${action}`, { force: action === 'apply' || undefined }),
  ).toMatchObject(refused(409, 'apply_conflict'));
  expect((await world.observe([])).folder).toEqual({ ...model.folder, [name]: 'the words of the user' });
  if (name in model.folder) writeFileSync(path, model.folder[name]);
  else rmSync(path);
}

const STEPS = {
  delegate: (step) => delegate(step, { tier: step.pick ? 'cheap' : 'strong', apply: step.flag }),

  async delegateBoxed(step) {
    if (step.flag) return delegate(step, { tier: 'boxed' });
    const { world } = step;
    world.sandbox.isAvailable = false;
    expect(await world.call('POST /delegations', { target: 'boxed', task: 'Work.', wait_s: 0 })).toMatchObject(
      refused(422, 'sandbox_unavailable'),
    );
    world.sandbox.isAvailable = true;
  },

  async delegateChild(step) {
    const parent = choose(step, (task) => rules.isRunning(task) && !task.parent);
    if (parent) await delegate(step, { tier: 'reader', parent }, {}, step.world.workerOf(parent).token);
  },

  async delegateAfter(step) {
    const after = choose(step, (task) => rules.isOpen(task) && !task.parent);
    if (after) await delegate(step, { tier: 'cheap', apply: step.flag, after }, { after: [after.id] });
  },

  async followUp(step) {
    const continues = choose(step, hasChanges);
    if (continues) await delegate(step, { tier: 'cheap', apply: step.flag, continues }, { continue: continues.id });
  },

  async reply(step) {
    const { world, model, pick, flag } = step;
    const task = choose(step, rules.isRunning);
    if (!task) return;
    const { token } = world.workerOf(task);
    const status = pick === 0 && flag ? 'failed' : 'done';
    write(step, task);
    await world.call(`GET /tasks/${task.id}`, undefined, token);
    const answer = await world.call(`POST /tasks/${task.id}/reply`, { result: crypto.randomUUID(), status }, token);
    expect(answer).toMatchObject({ status: 200 });
    rules.reply(model, task, status);
  },

  /** No reply is taken before the worker has seen the message. */
  async steer(step) {
    const { world } = step;
    const task = choose(step, rules.isRunning);
    if (!task) return;
    const message = `Message ${++task.messages}.`;
    expect((await world.call(`POST /tasks/${task.id}/messages`, { message, wait_s: 0 })).status).toBe(202);
    const { status, body } = await world.call(
      `POST /tasks/${task.id}/reply`,
      { result: 'Too soon.' },
      world.workerOf(task).token,
    );
    expect([status, body.error?.message]).toEqual([409, expect.stringContaining(message)]);
  },

  async callModel(step) {
    const task = choose(step, rules.isRunning);
    for (let calls = step.flag ? 2 : 1; calls > 0 && task && rules.isRunning(task); calls--)
      expect(await step.world.callModel(step.world.workerOf(task))).toBe(rules.callModel(step.model, task) ? 200 : 402);
  },

  async cancel(step) {
    const task = choose(step, rules.isOpen);
    if (!task) return;
    if (rules.isRunning(task)) write(step, task);
    await step.world.call(`POST /tasks/${task.id}/cancel`);
    rules.cancel(step.model, task);
  },

  async applyOrUndo(step) {
    const { world, model, flag } = step;
    const task = choose(step, hasChanges);
    if (!task) return;
    const act = (action, body) => world.call(`POST /tasks/${task.id}/${action}`, body);
    if (task.state === 'moved' || task.state === 'discarded')
      return expect(await act('apply', { force: true })).toMatchObject(refused(409, 'conflict'));
    const action = task.state === 'applied' ? 'undo' : 'apply';
    if (flag) await inConflict(step, task, action);
    const needsForce = action === 'apply' && task.end.status !== 'done';
    if (needsForce) expect(await act(action)).toMatchObject(refused(409, 'conflict'));
    expect(await act(action, { force: needsForce || undefined })).toMatchObject({ status: 200 });
    (action === 'apply' ? rules.apply : rules.undo)(model, task);
  },

  async discard(step) {
    const task = choose(step, (one) => hasChanges(one) && one.state === 'pending');
    if (!task) return;
    expect(await step.world.call(`POST /tasks/${task.id}/discard`)).toMatchObject({ status: 200 });
    task.state = 'discarded';
  },

  /** The user's word may fail a check, but only that of a task which is merged with it. */
  edit({ world, model, word }) {
    model.folder['mine.txt'] = word;
    writeFileSync(join(world.folder, 'mine.txt'), word);
  },

  async reload({ world, model }) {
    model.forbidden = model.forbidden === 'bad' ? 'worse' : 'bad';
    expect(await world.forbid(model.forbidden)).toMatchObject({ status: 200 });
  },

  restart: ({ world }) => world.restart(),
};

const WEIGHTS = {
  delegate: 4,
  reply: 9,
  callModel: 4,
  applyOrUndo: 4,
  delegateChild: 3,
  followUp: 2,
  delegateBoxed: 2,
  reload: 2,
  edit: 2,
};

export const anyStep = fc.record({
  name: fc.constantFrom(...Object.keys(STEPS).flatMap((name) => Array(WEIGHTS[name] ?? 1).fill(name))),
  pick: fc.nat(3),
  flag: fc.boolean(),
  word: fc.constantFrom('good', ...rules.WORDS),
});

export const take = (step, world, model) => STEPS[step.name]({ ...step, world, model });
