import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runningIn } from '../../src/adapters/config/running.ts';
import { trust } from '../../src/adapters/config/trust.ts';
import { restClient } from '../support/client.ts';
import { applying, writing } from '../support/folder.ts';
import { commandLine, serve, writeConfig } from '../support/process.ts';
import { repoIn } from '../support/repo.ts';
import { sandbox } from '../support/sandbox.ts';
import { stdioLead } from '../support/stdio-lead.ts';

test('one call lasts through a stop and a crash of the daemon, and makes one task', async () => {
  const box = sandbox();
  writeConfig(box, { mcp: { answers: 'brief' }, tiers: { remote: { host: 'attached' } } });
  let daemon = await serve(box);
  const { session, token } = await daemon.spawn('remote');
  const worker = restClient(() => daemon.url, token);
  const lead = await stdioLead(box, { args: ['--wait', '900'] });
  const waiting = (count) => expect.poll(() => daemon.metric('open_waits')).toBe(count);
  async function restart(signal, calls) {
    await waiting(calls);
    await daemon.kill(signal);
    daemon = await serve(box);
    await waiting(calls);
  }
  const call = async (name, input, _meta) => (await lead.callTool({ name, arguments: input, _meta })).content[0].text;
  expect((await lead.listTools()).tools[0].inputSchema.properties.wait_s.default).toBe(900);

  const sending = call('bridge_send', { session, message: 'm' });
  const { task_id } = await worker.inbox();
  await restart('SIGTERM', 1);
  const { question_id } = (await worker.post(`/tasks/${task_id}/questions`, { question: 'Which?', wait_s: 0 })).body;
  expect(await sending).toContain(`needs_input ${task_id}`);

  const answering = call('bridge_answer', { task_id, question_id, answer: 'That.' });
  await expect.poll(async () => (await daemon.task(task_id)).question).toBeUndefined();
  await restart('SIGKILL', 1);
  await worker.reply(task_id, 'the result');
  expect(await answering).toMatch(/^done .*\nthe result$/);

  const twice = () => call('bridge_send', { session, message: 'n', wait_s: 0 }, { 'claudecode/toolUseId': 'a' });
  expect(await twice()).toBe(await twice());
  expect((await daemon.get('/history')).body.tasks).toHaveLength(2);
});

test('a call starts a daemon that nobody else has started again', async () => {
  const box = sandbox();
  writeConfig(box, { tiers: { remote: { host: 'attached' } } });
  const daemon = await serve(box);
  const { session } = await daemon.spawn('remote');
  const bridged = commandLine(box);
  const sending = (await stdioLead(box)).callTool({ name: 'bridge_send', arguments: { session, message: 'm' } });
  await expect.poll(async () => (await daemon.session(session)).queued).toBe(1);
  await daemon.kill('SIGKILL');
  await expect.poll(() => runningIn({ folder: box.project, env: box.env })).toBeDefined();
  const [{ task_id }, ...others] = (await bridged.json(['status'])).tasks;
  await bridged(['cancel', task_id]);
  expect([(await sending).structuredContent, others]).toMatchObject([{ task_id, outcome: 'cancelled' }, []]);
});

test('--wait is how long a call waits, and is refused if no call could', async () => {
  const box = sandbox();
  writeConfig(box, { tiers: { remote: { host: 'attached' } } });
  const { session } = await (await serve(box)).spawn('remote');
  const lead = await stdioLead(box, { args: ['--wait', '0'] });
  const sent = await lead.callTool({ name: 'bridge_send', arguments: { session, message: 'm' } }, { timeout: 20_000 });
  expect(sent.structuredContent.outcome).toBe('queued');
  expect(await commandLine(box)(['mcp', '--wait', '3601'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('0 to 3600'),
  });
});

test("another git worktree uses the main checkout's daemon, until its own config is approved", async () => {
  const box = sandbox();
  writeConfig(box, { tiers: { t: applying(box) } });
  const other = join(box.dir, 'other');
  repoIn(box)('worktree', 'add', '-q', other);
  const cwd = join(other, 'inner');
  mkdirSync(cwd);
  await serve(box);
  const lead = await stdioLead(box, { cwd });
  await lead.callTool({ name: 'bridge_delegate', arguments: { target: 't', task: writing({ 'new.txt': 'new' }) } });
  expect([readFileSync(join(other, 'new.txt'), 'utf8'), existsSync(join(box.project, 'new.txt'))]).toEqual([
    'new',
    false,
  ]);

  const bridged = commandLine(box);
  expect((await bridged(['ps'], { cwd })).code).toBe(0);
  trust({ folder: other, env: box.env }, readFileSync(join(other, 'bridged.yaml')));
  expect(await bridged(['ps'], { cwd })).toMatchObject({ code: 6, stderr: expect.stringContaining(other) });
  writeFileSync(join(other, 'bridged.yaml'), '# edited\n', { flag: 'a' });
  expect(await bridged(['delegate', 't', 'x'], { cwd })).toMatchObject({
    code: 6,
    stderr: expect.stringContaining(`${other}/bridged.yaml is new or has changed`),
  });
});
