import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ATTACHED, startBridge } from '../support/bridge.ts';
import { rawClient } from '../support/socket.ts';

async function start(settings = {}) {
  const bridge = await startBridge((box) => ({
    default_tier: 't',
    tiers: { t: box.scripted('headless'), other: box.scripted('headless') },
    ...settings,
  }));
  const client = await rawClient(await bridge.socketPath());
  const text = async (tool, input) => (await client.call(`entropic.${tool}`, input)).text;
  return { bridge, client, text };
}

test('a blocking ask gives the reply as its text, whole, and a paged view beside it', async () => {
  const { client } = await start();
  const prompt = 'é'.repeat(50_000);
  const answer = await client.call('entropic.ask', { prompt });
  expect(answer).toMatchObject({ text: prompt, isError: false, view: { session: 'default', outcome: 'replied' } });
  const { next_offset, ...page } = answer.view;
  expect(page.result).toBe(prompt.slice(0, next_offset));
  expect(Buffer.byteLength(JSON.stringify(page))).toBeOneOf([10_000, 10_001]);
  expect(await client.call('entropic.ask', { prompt: 'fail no disk' })).toMatchObject({
    text: 'error: worker_failed: no disk',
    isError: true,
  });
  expect(await client.call('entropic.ask', {})).toMatchObject({ text: 'error: `prompt` is missing.', isError: true });
  expect(client.heard).toEqual([]);
});

test('on the socket an ask blocks for as long as it takes, unless it is given wait_s', async () => {
  const bridge = await startBridge({ ...ATTACHED, tiers: { remote: { host: 'attached', lease: '1d' } } });
  const worker = await bridge.attach();
  const client = await rawClient(await bridge.socketPath());
  const asking = client.call('entropic.ask', { session: worker.name, prompt: 'slow' });
  const { task_id } = await worker.inbox();
  bridge.clock.jump(3_000_000);
  const { text, view } = await client.call('entropic.ask', { session: worker.name, prompt: 'next', wait_s: 0.01 });
  expect(text).toBe(`async task started: ${view.task_id}`);
  await worker.reply(task_id, 'at last');
  expect((await asking).text).toBe('at last');
});

test.each([
  [true, undefined, 'call-1'],
  [true, { progressToken: 7 }, 7],
  [false, { progressToken: 7 }, undefined],
])('with ask_streaming %s and %j, output streams to the token %s', async (ask_streaming, meta, progressToken) => {
  const { bridge, client } = await start({ socket: { ask_streaming } });
  const bystander = await rawClient(await bridge.socketPath());
  const asking = client.call('entropic.ask', { prompt: 'narrate one two' }, meta);
  const chunks = ['one', ' two'].map((message, at) => ({ progressToken, progress: at + 1, message }));
  await expect.poll(() => bridge.box.journal('task')).toHaveLength(1);
  if (ask_streaming) await expect.poll(client.notes).toHaveLength(2);
  else bridge.clock.jump(30_000);
  process.kill((await bridge.session('default')).pid, 'SIGUSR2');
  expect((await asking).text).toBe('narrated');
  expect([client.notes(), bystander.notes()]).toEqual([ask_streaming ? chunks : [], []]);
});

test('ask_status follows an async ask, and knows no task once it has expired', async () => {
  const { bridge, client, text } = await start();
  const task_id = /^async task started: (\S+)$/.exec(await text('ask', { prompt: 'hold', async: true }))[1];
  await expect.poll(() => bridge.box.journal('task')).toHaveLength(1);
  await expect.poll(() => text('ask_status', { task_id })).toBe('{"status":"running","phase":"running"}');
  process.kill((await bridge.session('default')).pid, 'SIGUSR2');
  await expect.poll(() => text('ask_status', { task_id })).toBe('{"status":"done","phase":"done","result":"held"}');

  const failed = await bridge.send('default', 'throw quota used up');
  expect(JSON.parse(await text('ask_status', { task_id: failed.task_id }))).toEqual({
    status: 'error',
    phase: 'failed',
    error: 'model_error: quota used up',
  });
  bridge.clock.jump(15 * 60_000);
  for (const id of [task_id, 'never']) {
    expect(await client.call('entropic.ask_status', { task_id: id })).toMatchObject({
      text: 'error: unknown task_id',
      isError: true,
      view: { error: { code: 'unknown_task' } },
    });
  }
});

test('any name starts a session, and a tier or workspace that disagrees with it is a conflict', async () => {
  const { bridge, client, text } = await start();
  const [workspace, link] = ['elsewhere', 'link'].map((name) => join(bridge.box.dir, name));
  mkdirSync(workspace);
  symlinkSync(workspace, link);
  const session = 'my "chat" / 1: é';
  const { view } = await client.call('entropic.ask', { prompt: 'env', session, tier: 'other', workspace });
  expect(view).toMatchObject({ session, tier: 'other', data: { cwd: workspace } });
  for (const same of [{}, { tier: 'other', workspace: `${link}/` }]) {
    expect(await text('ask', { prompt: 'same', session, ...same })).toBe('same');
  }
  for (const [input, code] of [
    [{ session, tier: 't' }, 'conflict'],
    [{ session, workspace: bridge.box.project }, 'conflict'],
    [{ session: 'new', tier: 'none' }, 'unknown_tier'],
    [{ session: 'new', workspace: 'relative' }, 'invalid_request'],
    [{ session: 'new', workspace: join(workspace, 'missing') }, 'invalid_request'],
  ]) {
    expect((await client.call('entropic.ask', { prompt: 'x', ...input })).view.error.code).toBe(code);
  }
  expect((await bridge.get('/sessions')).body.sessions).toMatchObject([{ session }]);
});

test("status and context_count describe a session, and context_clear ends its tasks and no other's", async () => {
  const { bridge, client, text } = await start();
  expect([await text('context_count'), await text('context_clear')]).toEqual(['0', 'conversation cleared']);
  expect(await text('status')).toMatch(/^bridged \d+\.\d+\.\d+\nmessages: 0\nbusy: false\nqueue_depth: 0$/);
  await text('ask', { prompt: 'first' });
  const queue = async (session) =>
    (await client.call('entropic.ask', { prompt: 'hold', async: true, session })).view.task_id;
  const [running, queued, apart] = [await queue(), await queue(), await queue('apart')];
  for (const id of [running, apart]) await bridge.reachesPhase(id, 'running');
  expect(await text('status')).toContain('messages: 3\nbusy: true\nqueue_depth: 1');

  await text('context_clear');
  const phases = await Promise.all([running, queued, apart].map(async (id) => (await bridge.task(id)).phase));
  expect(phases).toEqual(['cancelled', 'cancelled', 'running']);
  expect([await text('context_count'), await text('context_count', { session: 'apart' })]).toEqual(['0', '1']);
  expect(await text('context_clear', { session: 'apart' })).toBe("conversation cleared for session 'apart'");
});

test('the default session keeps the tier and workspace that it was given, through a restart', async () => {
  const { bridge, text } = await start();
  await text('ask', { prompt: 'first', tier: 'other', workspace: bridge.box.home });
  await bridge.restart();
  expect(await bridge.send('default', 'env')).toMatchObject({ tier: 'other', data: { cwd: bridge.box.home } });
});

test('promise 3: asks keep their order while their session starts', async () => {
  const { bridge, text } = await start();
  const prompts = Array.from({ length: 8 }, (_, at) => `number ${at}`);
  await Promise.all(prompts.map((prompt) => text('ask', { prompt, session: 'new', request_id: prompt })));
  expect(bridge.box.journal('task')).toEqual(prompts);
});

test('a session that is not running is cleared without being started', async () => {
  const { bridge, text } = await start({ worker: { max: 1 } });
  await text('ask', { prompt: 'first' });
  await bridge.restart();
  await bridge.send((await bridge.spawn('t')).session, 'takes the place');
  expect((await bridge.post('/sessions/default/clear')).body).toMatchObject({ state: 'gone' });
  expect((await (await rawClient(await bridge.socketPath())).call('entropic.context_count')).text).toBe('0');
});

test('a caller that is slow to read its own stream keeps its connection', async () => {
  const { bridge, client } = await start();
  client.socket.pause();
  const asking = client.call('entropic.ask', { prompt: `prose${' x'.repeat(10_000)}` });
  await expect.poll(() => bridge.metric('tasks_ended_total{status="error"}')).toBe(1);
  client.socket.resume();
  expect([(await asking).view.error.code, client.notes().length]).toEqual(['no_reply', 10_000]);
});

test('the tools can be called on /mcp, though not by a worker', async () => {
  const { bridge } = await start();
  const ask = async (token) =>
    (await bridge.mcp(token)).callTool({ name: 'entropic.ask', arguments: { prompt: 'env' } });
  const { content, structuredContent } = await ask();
  expect(content[0].text).toBe('env');
  expect((await ask(structuredContent.data.env.BRIDGE_TOKEN)).structuredContent.error.code).toBe('forbidden');
});
