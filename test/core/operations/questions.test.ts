import { expect, test } from 'vitest';
import { bridgeWithTask, startBridge } from '../../support/bridge.ts';
import { refusal } from '../../support/client.ts';
import { rawClient } from '../../support/socket.ts';
import { tasksClient } from '../../support/tasks-extension.ts';
import { script } from '../../support/texts.ts';

const RUN = { kind: 'execute', rawInput: { command: 'make' } };
const scripted = () =>
  startBridge((box) => ({
    default_tier: 'coder',
    tiers: { coder: box.scripted('headless', { delegates_to: ['reader'] }), reader: box.scripted('headless') },
  }));

test("a question ends the lead's wait, is rejoined when asked again, and is answered once", async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const ask = (question, wait_s) => worker.post(`/tasks/${id}/questions`, { question, wait_s });
  const waiting = bridge.post('/tasks/wait', { task_ids: [id], mode: 'all' });
  const { question_id } = (await ask('Which?', 0)).body;
  const [task] = (await waiting).body.tasks;
  const question = { id: question_id, kind: 'question', text: 'Which?' };
  expect(task).toMatchObject({ outcome: 'needs_input', status: 'running', phase: 'waiting', question });
  expect((await bridge.get(`/tasks/${id}?wait_s=50`)).status).toBe(202);
  expect(await ask('Another?', 0)).toEqual(refusal(409, 'conflict', /Which\?/));

  const rejoined = ask('Which?', 50);
  const answer = (api, input) => api.post(`/tasks/${id}/answer`, { question_id, wait_s: 0, ...input });
  expect(await answer(bridge, { allow: true })).toEqual(refusal(400, 'invalid_request', /`answer`/));
  expect(await answer(worker, { answer: 'my own' })).toEqual(refusal(403, 'forbidden'));
  expect(await answer(bridge, { answer: 'That\tone.' })).toMatchObject({ status: 202, body: { phase: 'running' } });
  expect((await rejoined).body).toEqual({ question_id, answer: 'That\tone.' });
  expect(await answer(bridge, { answer: 'again' })).toEqual(refusal(409, 'conflict'));
});

test('promise 2: an answer given between two calls, or across a restart, is there for the next', async () => {
  const { bridge, worker, id } = await bridgeWithTask({ storage: { url: 'lmdb' } });
  const ask = async () => (await worker.post(`/tasks/${id}/questions`, { question: 'Go on?', wait_s: 0 })).body;
  const { question_id } = await ask();
  await bridge.restart();
  await bridge.answer(await bridge.task(id), { answer: 'yes', wait_s: 0 });
  expect(await ask()).toEqual({ question_id, answer: 'yes' });
  expect(await ask()).toEqual({ question_id: expect.not.stringContaining(question_id) });
});

test('the deadline stands still while a task waits', async () => {
  const { bridge, worker, id } = await bridgeWithTask(
    { tiers: { remote: { host: 'attached', lease: '9d' } } },
    { timeout_s: 100 },
  );
  bridge.clock.jump(60_000);
  await worker.post(`/tasks/${id}/questions`, { question: 'Well?', wait_s: 0 });
  bridge.clock.jump(86_400_000);
  await bridge.answer(await bridge.task(id), { answer: 'yes', wait_s: 0 });
  bridge.clock.jump(20_000);
  expect((await bridge.get(`/tasks/${id}?wait_s=0.2`)).body).toMatchObject({ phase: 'running' });
  bridge.clock.jump(20_000);
  expect((await bridge.end(id)).error.code).toBe('deadline_exceeded');
});

test("a cancel closes the question, and ends the worker's wait", async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const asking = worker.post(`/tasks/${id}/questions`, { question: 'Well?' });
  await bridge.end(id);
  expect((await bridge.cancel(id)).question).toBeUndefined();
  expect(await asking).toEqual(refusal(409, 'conflict', /ended/));
});

test('promise 1: a worker that ends its turn on a question is not nudged, and is woken with the answer', async () => {
  const bridge = await scripted();
  const task = await bridge.send(
    'default',
    script(['ask', { question: 'Well?', wait_s: 0 }], ['rest'], ['reply', 'done']),
  );
  await expect.poll(() => bridge.store.get('worker:default')).not.toContain('"turn"');
  expect(await bridge.answer(task, { answer: 'Go ahead.' })).toMatchObject({ result: 'done' });
  expect(bridge.box.journal('prompt').slice(1)).toEqual([expect.stringContaining('--- begin answer ---\nGo ahead.\n')]);
});

test("a child's question goes to its parent, and its permission to the owner, on the root", async () => {
  const bridge = await scripted();
  const { box } = bridge;
  const child = script(['ask', { question: 'Which file?' }], ['permission', RUN], ['reply', 'read']);
  const id = await bridge.queue(
    'default',
    script(['delegate', { target: 'reader', task: child, wait_s: 0 }], ['rest'], ['rest'], ['reply']),
    { timeout_s: 100 },
  );
  await expect.poll(() => box.journal('prompt').at(-1)).toContain('--- begin question ---\nWhich file?\n');
  expect(await bridge.task(id)).toMatchObject({ phase: 'running:reader' });
  const parent = bridge.as(box.journal('token')[0]);
  const [{ task_id }] = box.journal('did_delegate');
  await parent.answer(await parent.task(task_id), { answer: 'a.txt', wait_s: 0 });

  const root = await bridge.end(id);
  expect(root.question).toMatchObject({ kind: 'permission', text: 'Run: make', task_id });
  expect((await parent.task(task_id)).question).toBeUndefined();
  const input = { question_id: root.question.id, allow: true };
  expect(await parent.post(`/tasks/${task_id}/answer`, input)).toEqual(refusal(403, 'forbidden'));
  expect(await bridge.post(`/tasks/${id}/answer`, { ...input, allow: undefined, answer: 'ok' })).toEqual(
    refusal(400, 'invalid_request'),
  );
  bridge.clock.jump(200_000);
  expect((await bridge.answer(root, { allow: true })).result).toContain('\nread\n');
  expect(box.journal('did_permission')).toMatchObject([{ outcome: { optionId: 'allow_once' } }]);
});

test('a question completes the MCP task, and the answer opens another', async () => {
  const bridge = await scripted();
  const lead = tasksClient(bridge);
  const completion = async ({ taskId }) => {
    await expect.poll(async () => (await lead.get(taskId)).status).toBe('completed');
    return (await lead.get(taskId)).result.structuredContent;
  };
  const first = await lead.call('bridge_delegate', {
    target: 'coder',
    task: script(['ask', { question: 'Well?' }], ['hold'], ['reply', 'done']),
  });
  const { task_id, question, session } = await completion(first);
  const second = await lead.call('bridge_answer', { task_id, question_id: question.id, answer: 'Yes.' });
  expect(second).toMatchObject({ resultType: 'task', status: 'working' });
  expect(second.taskId).not.toBe(first.taskId);
  await expect.poll(() => bridge.box.journal('step')).toContain('hold');
  process.kill((await bridge.session(session)).pid, 'SIGUSR2');
  expect(await completion(second)).toMatchObject({ result: 'done' });
});

test('a blocking entropic.ask says that it needs input, and does not hang', async () => {
  const client = await rawClient(await (await scripted()).socketPath());
  const { text, view } = await client.call('entropic.ask', { prompt: script(['permission', RUN]) });
  expect(text).toBe(
    `error: needs_input: call bridge_answer for task ${view.task_id} and question ${view.question.id}: Run: make`,
  );
});

test('a question that is asked again, after the worker was told its answer, is a new one', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const ask = async () => (await worker.post(`/tasks/${id}/questions`, { question: 'Go on?', wait_s: 0 })).body;
  await ask();
  await bridge.answer(await bridge.task(id), { answer: 'yes', wait_s: 0 });
  expect((await worker.inbox()).news).toContain('yes');
  expect([(await ask()).answer, (await bridge.task(id)).outcome]).toEqual([undefined, 'needs_input']);
});
