// The ways to follow an async ask that docs/async.md shows, each with the real program.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { suiteNeeding, without } from '../support/needs.ts';
import { serve, writeConfig } from '../support/process.ts';
import { sandbox } from '../support/sandbox.ts';
import { halfClosed, sdkClient, toolCall } from '../support/socket.ts';

function run(program, ...args) {
  const child = spawn(program, args);
  onTestFinished(() => void child.kill());
  let output = '';
  child.stdout.on('data', (data) => (output += data));
  return { child, lines: () => output.split('\n').slice(0, -1) };
}

function forEachEnding(follow) {
  test.each([
    ['done', 'done', 'hello'],
    ['error', 'failed', 'fail no disk'],
    ['cancelled', 'cancelled', 'hold'],
  ])('follows an async ask that ends as %s', async (status, suffix, prompt) => {
    const box = sandbox();
    writeConfig(box, { tiers: { t: box.scripted('headless') } });
    const daemon = await serve(box);
    const { socket } = (await daemon.get('/healthz')).body;
    const finish = (id) => status === 'cancelled' && daemon.cancel(id);
    const broadcast = (progressToken) => ({ progressToken, progress: 100, total: 100, message: status });
    await follow({ box, socket, ask: { prompt, async: true }, finish, broadcast, status, suffix });
  });
}

describe('the official client', () =>
  forEachEnding(async ({ socket, ask, finish, broadcast, status }) => {
    const client = await sdkClient(socket);
    const heard = new Promise((resolve) => client.setNotificationHandler('notifications/progress', resolve));
    const { task_id } = (await client.callTool({ name: 'entropic.ask', arguments: ask })).structuredContent;
    await finish(task_id);
    expect((await heard).params).toEqual(broadcast(task_id));
    const { content } = await client.callTool({ name: 'entropic.ask_status', arguments: { task_id } });
    expect(JSON.parse(content[0].text).status).toBe(status);
  }));

suiteNeeding(without('nc.openbsd'), 'nc', () =>
  forEachEnding(async ({ socket, ask, finish, broadcast, status }) => {
    const { child, lines } = run('nc.openbsd', '-U', socket);
    child.stdin.end(toolCall(1, 'entropic.ask', ask));
    await expect.poll(() => lines().length).toBeGreaterThan(0);
    const { task_id } = JSON.parse(lines()[0]).result.structuredContent;
    await finish(task_id);
    await expect.poll(lines).toHaveLength(2);
    expect(JSON.parse(lines()[1])).toEqual({
      jsonrpc: '2.0',
      method: 'notifications/progress',
      params: broadcast(task_id),
    });
    const input = toolCall(2, 'entropic.ask_status', { task_id });
    expect(
      JSON.parse(execFileSync('nc.openbsd', ['-U', '-N', socket], { input })).result.structuredContent.status,
    ).toBe(status);
  }),
);

suiteNeeding(without('inotifywait'), 'inotifywait', () =>
  forEachEnding(async ({ box, socket, ask, finish, suffix }) => {
    const { child, lines } = run('inotifywait', '-m', '-e', 'create', '--format', '%f', join(box.state, 'logs/async'));
    for (let said = ''; !said.includes('established'); ) said += await once(child.stderr, 'data');
    const [{ result }] = await halfClosed(socket, toolCall(1, 'entropic.ask', ask));
    await finish(result.structuredContent.task_id);
    await expect.poll(lines).toEqual([`${result.structuredContent.task_id}.${suffix}`]);
  }),
);
