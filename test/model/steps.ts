// What callers, workers, the clock and the machine may do next. Each step acts on the world, and tells the model.
import fc from 'fast-check';
import { expect } from 'vitest';
import * as rules from './model.ts';
import { NAMES } from './world.ts';

const refused = (status, code) => ({ status, body: { error: { code } } });

function replyOf({ world, worker, text, flag }, task) {
  const reply = { result: text, status: flag ? 'done' : 'failed' };
  return { reply, call: () => world.call(`POST /tasks/${task.id}/reply`, reply, world.processOf(worker.name).token) };
}

function pass({ world, model }, seconds) {
  model.now += seconds;
  return world.jump(seconds * 1000);
}

const STEPS = {
  async send({ world, model, worker, text, flag }) {
    const timeout = flag ? 150 : 3600;
    const sent = { message: text, timeout_s: timeout, wait_s: 0, request_id: `${model.tasks.length}` };
    const [first, retry] = await Promise.all(
      [0, 1].map(() => world.call(`POST /sessions/${worker.name}/messages`, sent)),
    );
    if (worker.queue.length === rules.QUEUE_LIMIT) return expect(first).toMatchObject(refused(429, 'queue_full'));
    expect([first.status, retry.body.task_id]).toEqual([202, first.body.task_id]);
    rules.send(model, worker, { id: first.body.task_id, text, timeout });
  },

  async reply(step) {
    const task = step.worker.run?.turn;
    if (!task || task.hasReplied) return;
    const { reply, call } = replyOf(step, task);
    expect([(await call()).status, (await call()).status]).toEqual([200, 200]);
    rules.reply(step.model, task, reply);
  },

  endTurn({ world, worker, text }) {
    if (!worker.run?.turn) return;
    const process = world.processOf(worker.name);
    const end = { kind: 'turn_ended', id: process.turn.id, lastMessage: text };
    process.turn = undefined;
    process.endedTurns.push(end);
    process.context.report(end);
    rules.endTurn(worker);
  },

  async cancel({ world, model, pick }) {
    const task = model.tasks.at(-1 - pick);
    if (!task) return;
    rules.cancel(model, task);
    expect((await world.call(`POST /tasks/${task.id}/cancel`)).body.outcome).toBe(task.ending.outcome);
  },

  /** The deadline, a reply and a cancel come together. Any may win, and everybody must hear of the same winner. */
  async race(step) {
    const { world, model, worker, pick } = step;
    const task = worker.current;
    if (!task || !worker.run.turn) return;
    const { reply, call } = replyOf(step, task);
    if (pick % 2) await pass(step, 200);
    const answers = await Promise.all([call(), world.call(`POST /tasks/${task.id}/cancel`)]);
    const [first, second] = answers.map(({ body }) => [body.outcome, body.error?.code, body.finished_at]);
    expect(first).toEqual(second);
    if (first[1] === 'deadline_exceeded') rules.settle(model);
    if (first[0] === 'cancelled') rules.cancel(model, task);
    rules.reply(model, task, reply);
  },

  async clear({ world, worker, flag }) {
    const { name, run } = worker;
    if (flag && run) expect((await world.call(`POST /sessions/${name}/clear`)).status).toBe(200);
    else {
      expect((await world.call(`DELETE /workers/${name}`)).status).toBe(204);
      expect((await world.call('POST /workers', { tier: 'good', name })).status).toBe(201);
    }
    rules.replace(worker);
  },

  async ask({ world, model, worker, text }) {
    const task = worker.current;
    if (!task || task.question || !worker.run.turn) return;
    model.questions++;
    const asked = { question: `${model.questions} ${text}`, wait_s: 0 };
    const { body } = await world.call(`POST /tasks/${task.id}/questions`, asked, world.processOf(worker.name).token);
    rules.ask(model, task, { id: body.question_id, text: asked.question });
  },

  /** Nobody answers for longer than the task has. Single steps come to this too seldom. */
  async askAndWait(step) {
    await STEPS.ask(step);
    if (step.worker.current?.question) await pass(step, step.worker.current.timeout);
  },

  async answer({ world, model, worker, text }) {
    const task = worker.current;
    if (!task?.question) return;
    const answer = { question_id: task.question.id, answer: text, wait_s: 0 };
    expect((await world.call(`POST /tasks/${task.id}/answer`, answer)).status).toBe(202);
    rules.answer(model, task);
  },

  wait: (step) => pass(step, step.flag ? 100 : 6),

  die({ world, worker }) {
    if (!worker.run) return;
    const process = world.processOf(worker.name);
    process.isAlive = false;
    process.context.report({ kind: 'exited', reason: 'It was killed.' });
    rules.die(worker);
  },

  async restart({ world, model, flag }) {
    await world.restart(flag);
    rules.adopt(model.workers[0]);
    rules.die(model.workers[1]);
  },

  /** Signals of turns and processes that are over come again, and so does a dead process's reply. */
  async echo({ world, worker }) {
    for (const { isAlive, context, endedTurns, token } of world.processesOf(worker.name)) {
      for (const end of endedTurns) context.report(end);
      if (isAlive) continue;
      context.report({ kind: 'exited', reason: 'It ended long ago.' });
      const answer = await world.call(`POST /tasks/${worker.current?.id}/reply`, { result: 'from the grave' }, token);
      expect(answer).toMatchObject(refused(401, 'unauthorized'));
    }
  },

  async fillStore(step) {
    const { world, worker, text } = step;
    if (!worker.run || worker.queue.length === rules.QUEUE_LIMIT) return;
    const send = () => world.call(`POST /sessions/${worker.name}/messages`, { message: text, wait_s: 0 });
    for (const call of [send, ...(worker.current ? [replyOf(step, worker.current).call] : [])])
      expect(await world.whileFull(call)).toMatchObject(refused(503, 'storage_unavailable'));
  },

  async overreach({ world, model }) {
    expect(await world.call('POST /workers', { tier: 'foreign' })).toMatchObject(refused(403, 'subscription_boundary'));
    if (model.workers.every(({ run }) => run))
      expect(await world.call('POST /workers', { tier: 'good' })).toMatchObject(refused(429, 'at_capacity'));
  },
};

const WEIGHTS = { send: 7, endTurn: 7, reply: 3, wait: 3, cancel: 2, race: 2, ask: 2, answer: 2 };

const awkward = fc.constantFrom(' ', '\n', '\r\n', '\t', '!', '/', '@', '\x1b[A', '\0', '$(id)', '"', '\\');

export const anyStep = fc.record({
  name: fc.constantFrom(...Object.keys(STEPS).flatMap((name) => Array(WEIGHTS[name] ?? 1).fill(name))),
  on: fc.nat(NAMES.length - 1),
  pick: fc.nat(5),
  flag: fc.boolean(),
  text: fc.tuple(awkward, fc.string({ unit: 'binary' }), awkward).map((parts) => parts.join('x')),
});

export const take = (step, world, model) => STEPS[step.name]({ ...step, world, model, worker: model.workers[step.on] });
