// Stores that earlier releases wrote, as JSON that can be put into any store.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { jumpingClock } from './clock.ts';
import { ROOT } from './sandbox.ts';
import { change } from './store-suite.ts';

const read = (box, fixture, name) =>
  JSON.parse(readFileSync(join(ROOT, 'test/fixtures', fixture, name), 'utf8').replaceAll('{sandbox}', box.dir));

export const tiersOfFixture = (box) => ({
  remote: { host: 'attached', lease: '1d', delegates_to: ['script'] },
  checked: { host: 'attached', verify: { command: ['sh', '-c', 'until test -e go; do sleep 0.02; done'] } },
  strict: { host: 'attached', verify: { command: ['sh', '-c', 'test -e go'] } },
  script: box.scripted('headless'),
});

/** Fills the store, and returns what the daemon that wrote it answered. `copies` adds so many more finished tasks. */
export async function loadFixture(box, store, fixture, copies = 0) {
  const { records, indexes } = read(box, fixture, 'store.json');
  const answers = read(box, fixture, 'answers.json');
  const { task_id } = answers.tasks.failed;
  const expiry = indexes.expiry.find((entry) => entry.endsWith(task_id));
  const copied = Array.from({ length: copies }, (_, at) => `copy-${at}`);
  for (const id of copied) {
    records[`task:${id}`] = { ...records[`task:${task_id}`], id };
    indexes.expiry.push(expiry.replace(task_id, id));
  }
  await store.commit(
    change({
      writes: Object.fromEntries(Object.entries(records).map(([key, record]) => [key, JSON.stringify(record)])),
      indexes: Object.entries(indexes).flatMap(([index, all]) => all.map((entry) => ({ index, entry, present: true }))),
    }),
  );
  const clock = jumpingClock();
  clock.jump(answers.savedAt + 20_000 - clock.now());
  return { ...answers, clock, copied };
}

/** Every task is as it was, and each one that was under way can be finished. */
export async function expectWhole(bridge, { tasks, tokens, archived, copied }) {
  const idOf = (name) => tasks[name].task_id;
  for (const name of ['changed', 'failed', 'late', 'running', 'queued', 'waiting', 'validating', 'revising'])
    expect(await bridge.task(idOf(name))).toEqual(tasks[name]);
  for (const task_id of copied.filter((_, at) => at % 97 === 0))
    expect(await bridge.task(task_id)).toEqual({ ...tasks.failed, task_id });
  expect((await bridge.get(`/tasks/${archived.task.task_id}/activity`)).body).toEqual(archived);
  const history = async (query) => (await bridge.get(`/history?${query}`)).body.tasks.map(({ task_id }) => task_id);
  expect(await history('tier=isolated&status=done')).toEqual([idOf('changed')]);
  expect(await history('query=long+ago&tier=script&status=done')).toEqual([archived.task.task_id]);
  const again = { timeout_s: 600, request_id: 'running' };
  expect(await bridge.queue('running', 'the running task', again)).toBe(idOf('running'));

  // The headless workers ended with the daemon, which frees their slots for those that waited.
  for (const name of ['child', 'delegated']) expect((await bridge.end(idOf(name))).error.code).toBe('worker_lost');
  expect(await bridge.end(idOf('held'))).toMatchObject({ result: 'waited for a slot' });
  expect(await bridge.end(idOf('secondChild'))).toMatchObject({
    result: 'the second child',
    parent_id: idOf('parent'),
  });
  expect((await bridge.as(tokens.parent).task(idOf('parent'))).news).toContain('the second child');

  await bridge.as(tokens.running).reply(idOf('running'), 'finished later');
  expect(await bridge.as(tokens.running).inbox()).toEqual({ task_id: idOf('queued'), message: 'queued\t\u001b é' });

  expect((await bridge.as(tokens.revising).inbox()).news).toContain('not accepted');
  writeFileSync(join(bridge.box.project, 'go'), '');
  await bridge.as(tokens.revising).reply(idOf('revising'), 'revised');
  expect(await bridge.end(idOf('revising'))).toMatchObject({ verification: { passed: true, revisions: 1 } });
  expect(await bridge.end(idOf('validating'))).toMatchObject({
    result: 'to be checked',
    verification: { passed: true },
  });

  // The parent's deadline ran on, and that of the task with a question did not.
  bridge.clock.jump(600_000);
  await expect.poll(async () => (await bridge.task(idOf('parent'))).error?.code).toBe('deadline_exceeded');
  expect(await bridge.answer(tasks.waiting, { answer: 'That one.', wait_s: 0 })).toMatchObject({ phase: 'running' });
  expect((await bridge.as(tokens.waiting).inbox()).news).toContain('That one.');
}
