// What the promises say must happen, written apart from the source: no store, no races, one step at a time.

export const QUEUE_LIMIT = 3;
const NUDGES = 2;
const INTERRUPT_S = 10;
const WIND_DOWN_S = 60;

export const isOpen = (task) => task.ending === undefined;

export function newModel(names) {
  const workers = names.map((name) => ({ name, queue: [], starts: 0, prompts: [] }));
  for (const worker of workers) start(worker);
  return { now: 0, questions: 0, tasks: [], workers };
}

function start(worker) {
  worker.starts++;
  worker.run = {};
}

function end(task, outcome, code) {
  const { worker } = task;
  Object.assign(task, { ending: { outcome, code }, question: undefined });
  if (worker.current === task) worker.current = undefined;
  worker.queue = worker.queue.filter((other) => other !== task);
}

function abort(model, task, outcome, code) {
  const { current, run } = task.worker;
  if (current === task && run.turn) run.interruptedAt = model.now;
  end(task, outcome, code);
}

function prompt(worker, task, kind) {
  worker.run = { turn: task };
  worker.prompts.push({ task, kind });
}

/** One thing that happens with nobody's help. Gives false if there is none. */
function happen(model, worker) {
  const { run, current, queue } = worker;
  const isPast = (time, seconds) => time !== undefined && time + seconds <= model.now;
  if (!run && queue.length > 0) start(worker);
  else if (!run) return false;
  else if (current && !current.question && isPast(current.deadline, 0))
    abort(model, current, 'failed', 'deadline_exceeded');
  else if (isPast(run.interruptedAt, INTERRUPT_S)) start(worker);
  else if (queue.length > 0 && run.interruptedAt === undefined && isPast(run.repliedAt, WIND_DOWN_S))
    run.interruptedAt = model.now;
  else if (run.turn) return false;
  else if (current?.hasNews) prompt(worker, Object.assign(current, { hasNews: false, nudges: 0 }), 'news');
  else if (current?.question) return false;
  else if (current?.nudges === NUDGES) end(current, 'failed', 'no_reply');
  else if (current) prompt(worker, Object.assign(current, { nudges: current.nudges + 1 }), 'nudge');
  else if (queue.length > 0) {
    worker.current = queue.shift();
    worker.current.deadline = model.now + worker.current.timeout;
    prompt(worker, worker.current, 'task');
  } else return false;
  return true;
}

export function settle(model) {
  for (const worker of model.workers) while (happen(model, worker));
}

export function send(model, worker, fields) {
  const task = { ...fields, worker, nudges: 0 };
  model.tasks.push(task);
  worker.queue.push(task);
}

export function reply(model, task, { result, status }) {
  task.hasReplied = true;
  if (!isOpen(task)) return Object.assign(task, { late: result });
  task.result = result;
  task.worker.run.repliedAt = model.now;
  end(task, ...(status === 'done' ? ['replied'] : ['failed', 'worker_failed']));
}

export function cancel(model, task) {
  if (isOpen(task)) abort(model, task, 'cancelled');
}

export const ask = (model, task, question) => Object.assign(task, { question, askedAt: model.now });

export const answer = (model, task) =>
  Object.assign(task, { question: undefined, hasNews: true, deadline: task.deadline + model.now - task.askedAt });

export function endTurn(worker) {
  worker.run = {};
}

export function die(worker) {
  if (worker.current) end(worker.current, 'failed', 'worker_lost');
  worker.run = undefined;
}

/** Its reply may have been turned away, so it is owed a nudge. */
export function adopt({ current }) {
  if (current) current.nudges = Math.min(current.nudges, NUDGES - 1);
}

export function replace(worker) {
  for (const task of [worker.current ?? [], worker.queue].flat()) end(task, 'cancelled');
  start(worker);
}

function outcomeOf(task) {
  if (task.ending) return task.ending.outcome;
  if (task.question) return 'needs_input';
  return task.worker.current === task ? 'working' : 'queued';
}

function stateOf({ run, current }) {
  if (!run) return 'gone';
  return run.turn || current ? 'busy' : 'idle';
}

/** All that can be seen from outside, in the shape that the world's `observe` gives. */
export const expected = (model) => ({
  tasks: model.tasks.map((task) => ({
    outcome: outcomeOf(task),
    code: task.ending?.code,
    result: task.result,
    late: task.late,
    question: task.question?.text,
  })),
  workers: model.workers.map((worker) => ({
    state: stateOf(worker),
    queued: worker.queue.length,
    starts: worker.starts,
    processes: worker.run ? 1 : 0,
    isInterrupted: worker.run?.interruptedAt !== undefined,
    prompts: worker.prompts.map(({ task, kind }) => ({ id: task.id, kind, text: kind === 'task' ? task.text : '' })),
  })),
  offences: [],
});
