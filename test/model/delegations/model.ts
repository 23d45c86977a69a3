// What must become of delegations, written apart from the source. A folder is an object of file names and their words.

export const TOKENS_A_CALL = 11;
export const TASK_TOKENS = 20;
export const WORDS = ['good', 'bad', 'worse'];

const TIERS = {
  cheap: { hasWorktree: true, revisions: 1, next: 'strong', budget: TASK_TOKENS },
  strong: { hasWorktree: true, revisions: 0 },
  boxed: { isSandboxed: true },
  reader: {},
};

/** The check fails if any file holds the `forbidden` word, which a reload changes. */
export const newModel = () => ({
  tasks: [],
  folder: { 'mine.txt': '0' },
  forbidden: 'bad',
  tokens: 0,
  hasSandbox: true,
});

export const isOpen = (task) => !task.end;
export const isRunning = (task) => isOpen(task) && task.isStarted;
export const hasWorktree = (task) => TIERS[task.tier].hasWorktree;
export const isSandboxed = (task) => Boolean(TIERS[task.tier].isSandboxed || (task.parent && isSandboxed(task.parent)));

const andAbove = (task) => (task ? [task, ...andAbove(task.parent)] : []);
const childrenOf = (model, task) => model.tasks.filter(({ parent }) => parent === task);

function start(model, task) {
  const { carried } = task;
  Object.assign(task, { isStarted: true, revisions: 0, charged: 0 });
  Object.assign(task, { base: carried?.base ?? { ...model.folder }, edits: { ...carried?.edits } });
}

/** A worker runs one child at a time. */
function startNextChild(model, parent) {
  const first = childrenOf(model, parent).find(isOpen);
  if (first && !first.isStarted) start(model, first);
}

export function delegate(model, fields) {
  const task = { attempts: 0, tokens: 0, messages: 0, forbidden: model.forbidden, ...fields };
  const { continues, after } = task;
  if (continues?.state === 'pending' && Object.keys(continues.edits).length > 0) {
    task.carried = continues;
    continues.state = 'moved';
  }
  model.tasks.push(task);
  if (task.parent) startNextChild(model, task.parent);
  else if (!after) start(model, task);
}

function end(model, task, status, code) {
  for (const child of childrenOf(model, task)) cancel(model, child);
  task.end = { status, code };
  if (task.parent) startNextChild(model, task.parent);
  if (hasWorktree(task) && task.isStarted) task.state ??= 'pending';
  for (const waiting of model.tasks.filter((one) => one.after === task && isOpen(one))) {
    if (status === 'done') start(model, waiting);
    else end(model, waiting, 'error', 'dependency_failed');
  }
}

export function cancel(model, task) {
  if (isOpen(task)) end(model, task, 'cancelled');
}

/** The next tier starts afresh, under the config as it is now, and has yet to see the added messages. */
export function fail(model, task, code) {
  const { next } = TIERS[task.tier];
  if (!next) return end(model, task, 'error', code);
  Object.assign(task, { tier: next, attempts: task.attempts + 1, forbidden: model.forbidden });
  start(model, task);
}

export function reply(model, task, status) {
  for (const child of childrenOf(model, task)) cancel(model, child);
  if (status === 'failed') return fail(model, task, 'worker_failed');
  if (!hasWorktree(task)) return end(model, task, 'done');
  if (task.apply) task.base = { ...model.folder };
  if (Object.values({ ...task.base, ...task.edits }).includes(task.forbidden)) {
    if (task.revisions++ === TIERS[task.tier].revisions) fail(model, task, 'verification_failed');
    return;
  }
  if (task.apply) apply(model, task);
  end(model, task, 'done');
}

/** Returns whether the budgets allow the call. */
export function callModel(model, task) {
  if (andAbove(task).some(({ tier, charged }) => charged >= (TIERS[tier].budget ?? Infinity))) {
    end(model, task, 'error', 'budget_exceeded');
    return false;
  }
  for (const payer of andAbove(task)) payer.charged += TOKENS_A_CALL;
  task.tokens += TOKENS_A_CALL;
  model.tokens += TOKENS_A_CALL;
  return true;
}

export function apply(model, task) {
  Object.assign(model.folder, task.edits);
  task.state = 'applied';
}

export function undo(model, task) {
  for (const name of Object.keys(task.edits)) delete model.folder[name];
  task.state = 'pending';
}

/** All that can be seen from outside, in the shape that the world's `observe` gives. */
export const expected = (model) => ({
  tasks: model.tasks.map((task) => ({
    status: task.end?.status ?? (task.isStarted ? 'running' : 'queued'),
    code: task.end?.code,
    tier: task.tier,
    attempts: task.attempts,
    tokens: task.tokens,
    state: task.state,
    committed: task.state && task.state !== 'discarded' ? task.edits : undefined,
    isInReview: false,
    workers: isRunning(task) ? [{ isSandboxed: isSandboxed(task) }] : [],
  })),
  folder: model.folder,
  tokens: { counted: model.tokens, served: model.tokens },
  offences: [],
});
