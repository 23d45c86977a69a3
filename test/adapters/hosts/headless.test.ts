import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startBridge } from '../../support/bridge.ts';
import { refusal } from '../../support/client.ts';
import { hostSuite } from '../../support/host-suite.ts';
import { isRunning } from '../../support/sandbox.ts';

const headless = (tier) => startBridge((box) => ({ tiers: { t: box.scripted('headless', tier) } }));

describe('the headless host', () => {
  hostSuite('headless', () => ({ panes: () => [] }));

  test('promise 1: a turn with no reply is nudged twice, then fails with the last message', async () => {
    const bridge = await headless();
    const task = await bridge.send('default', 'silent all done here');
    expect(task).toMatchObject({ outcome: 'failed', error: { code: 'no_reply', last_message: 'all done here' } });
    expect(task.result).toBeUndefined();
    expect(bridge.box.journal('prompt').map((prompt) => prompt.includes('still open'))).toEqual([false, true, true]);
    expect(await bridge.send('default', 'forgetful')).toMatchObject({ result: 'remembered' });
  });

  test('promise 2: an answer given in prose outlives reminders that get none', async () => {
    const bridge = await headless();
    expect((await bridge.send('default', 'prose it is 42')).error).toMatchObject({ last_message: 'it is 42' });
  });

  test("promise 6: an agent's error quotes no secret, and is kept short", async () => {
    const env = { API_KEY: 'a-passed-secret', DB: 'pg://me:pw@db/x', STAGE: 'development' };
    const tier = (box) => ({ tiers: { t: box.scripted('headless', { pass_env: Object.keys(env) }) } });
    const bridge = await startBridge(tier, { env });
    const { error } = await bridge.send('default', 'blurt BRIDGE_TOKEN API_KEY DB STAGE');
    expect(error.message).toBe('[secret] [secret] [secret] development');
    expect((await bridge.send('default', `throw ${'x'.repeat(50_000)}`)).error.message).toBe(`${'x'.repeat(2000)}…`);
  });

  test('promise 8: a worker that replies and never ends its turn is interrupted for the next task', async () => {
    const bridge = await headless();
    await bridge.send('default', 'linger');
    const next = await bridge.queue('default', 'next');
    bridge.clock.jump(60_000);
    expect(await bridge.end(next)).toMatchObject({ result: 'next' });
    expect(bridge.box.journal('interrupted')).toEqual([true]);
  });

  test('the default session can be read and cleared before its first use, which starts nothing', async () => {
    const bridge = await headless();
    const unstarted = { status: 200, body: { session: 'default', state: 'gone', queued: 0 } };
    expect(await bridge.get('/sessions/default/status')).toMatchObject(unstarted);
    expect(await bridge.post('/sessions/default/clear')).toMatchObject(unstarted);
    expect((await bridge.get('/sessions')).body.sessions).toEqual([]);
  });

  test('promise 1: a tier may take the last message as the reply', async () => {
    const bridge = await headless({ reply: 'final_message' });
    expect(await bridge.send('default', 'silent in several chunks')).toMatchObject({
      outcome: 'replied',
      result: 'in several chunks',
    });
    expect(await bridge.send('default', 'silent')).toMatchObject({ error: { code: 'no_reply' } });
  });

  test("an agent's error fails the task with that error", async () => {
    const bridge = await headless();
    expect((await bridge.send('default', 'throw quota used up')).error).toEqual({
      code: 'model_error',
      message: 'quota used up',
    });
    expect(await bridge.send('default', 'next')).toMatchObject({ result: 'next' });
  });

  test('promise 3: a worker that has replied gets nothing until its turn ends', async () => {
    const bridge = await headless();
    await bridge.send('default', 'linger');
    const next = await bridge.send('default', 'next', { wait_s: 0.3 });
    const { state, pid } = await bridge.session('default');
    expect([state, next.phase]).toEqual(['busy', 'queued']);
    process.kill(pid, 'SIGUSR2');
    expect(await bridge.end(next.task_id)).toMatchObject({ result: 'next' });
  });

  test('it ends with the daemon, and its queued tasks go to the resumed conversation', async () => {
    const bridge = await headless();
    const [running, queued] = [await bridge.queue('default', 'hold'), await bridge.queue('default', 'queued')];
    await bridge.reachesPhase(running, 'running');
    const { pid, session_id } = await bridge.session('default');
    await bridge.restart({ meanwhile: () => expect(isRunning(pid)).toBe(false) });
    expect(await bridge.task(running)).toMatchObject({ error: { code: 'worker_lost' } });
    expect(await bridge.end(queued)).toMatchObject({ result: 'queued' });
    expect(bridge.box.journal('resumed')).toEqual([session_id]);
    expect(await bridge.session(session_id)).toMatchObject({ session: 'default' });
  });

  test("the tier's prompt opens the conversation", async () => {
    const bridge = await headless({ prompt: 'Be brief.' });
    for (const message of ['one', 'two']) await bridge.send('default', message);
    expect(bridge.box.journal('prompt').map((prompt) => prompt.includes('Be brief.'))).toEqual([true, false]);
  });

  test('a program that does not speak ACP fails its spawn', async () => {
    const bridge = await headless({ command: ['sh', '-c', 'echo not json; echo usage: tool >&2'] });
    expect(await bridge.post('/workers', { tier: 't' })).toEqual(refusal(502, 'start_failed', /usage: tool/));
  });

  test('permission requests are settled by the tier or else by the owner, and a denial has a reason', async () => {
    const bridge = await startBridge((box) => ({
      tiers: {
        edits: box.scripted('headless', { allow_commands: [['npm', 'test']] }),
        reads: box.scripted('headless', { permissions: 'read_only' }),
      },
    }));
    const { project, home } = bridge.box;
    mkdirSync(join(project, 'src/a/b'), { recursive: true });
    symlinkSync(join(project, 'src/a/b'), join(project, 'deep'));
    symlinkSync(home, join(project, 'link'));
    symlinkSync(join(home, 'new'), join(project, 'dangling'));
    const at = (kind, path) => ({ kind, locations: [{ path }] });
    const cases = [
      ['edits', at('edit', join(project, 'src/new/file.ts')), true],
      ['edits', at('edit', 'src/relative.ts'), true],
      ['edits', at('edit', join(home, 'file')), false],
      ['edits', at('edit', join(project, 'link/file')), false],
      ['edits', at('edit', `${project}/link/../outside`), false],
      ['edits', at('edit', `${project}/deep/../../outside`), false],
      ['edits', { kind: 'execute', rawInput: { command: [{ toString: 1 }] } }, false],
      ['edits', at('edit', join(project, 'dangling')), false],
      ['edits', at('edit', join(project, '.git/hooks/pre-commit')), false],
      ['edits', { kind: 'edit' }, false],
      ['edits', { kind: 'execute', rawInput: { command: 'npm test -- a.test.ts' } }, true],
      ['edits', { kind: 'execute', rawInput: { command: ['npm', 'test'] } }, true],
      ['edits', { kind: 'execute', rawInput: { command: 'npm test; rm -r src' } }, false],
      ['edits', { kind: 'fetch', title: 'Fetch' }, false],
      ['reads', at('read', join(project, 'src')), true],
      ['reads', at('edit', join(project, 'src/file.ts')), false],
      ['reads', { title: 'mcp__bridge__bridge_reply' }, true],
    ];
    for (const tier of ['edits', 'reads']) await bridge.spawn(tier, { name: tier });
    for (const [session, toolCall, allowed] of cases) {
      const { result, asked } = await bridge.denyAll(
        await bridge.send(session, `permission ${JSON.stringify(toolCall)}`),
      );
      const { outcome, _meta } = JSON.parse(result);
      expect([toolCall, asked.length]).toEqual([toolCall, allowed || session === 'reads' ? 0 : 1]);
      expect([toolCall, outcome.optionId, _meta?.reason]).toEqual(
        allowed ? [toolCall, 'allow_once', undefined] : [toolCall, 'reject_once', expect.stringContaining('Denied')],
      );
    }
  });
});
