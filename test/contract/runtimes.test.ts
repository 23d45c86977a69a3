import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { endTree, identify } from '../../src/adapters/processes.ts';
import { chatModelIn, replying } from '../support/chat-model.ts';
import { MODERN, mcpClient, restClient } from '../support/client.ts';
import { noTmux, suiteNeeding } from '../support/needs.ts';
import { runBridged, serve, writeConfig } from '../support/process.ts';
import { gatewayIn } from '../support/proxied.ts';
import { isRunning, OWNER_TOKEN, ROOT, sandbox } from '../support/sandbox.ts';
import { serverIn } from '../support/servers.ts';
import { halfClosed, toolCall } from '../support/socket.ts';
import { BUILT, BUN, notInstalled } from './programs.ts';

async function smokeTest(command) {
  const box = sandbox();
  const model = await chatModelIn(box, function* (task) {
    yield replying(task);
  });
  writeConfig(box, {
    tiers: {
      builtin: { agent: 'builtin', base_url: model.url },
      headless: box.scripted('headless'),
      tmux: box.scripted('tmux'),
    },
  });
  const daemon = await serve(box, { command });
  const client = await mcpClient(daemon.url, OWNER_TOKEN, MODERN);
  for (const tier of ['headless', 'tmux', 'builtin']) {
    const { session } = await daemon.spawn(tier);
    expect(await daemon.send(session, 'by REST')).toMatchObject({ result: 'by REST' });
    const called = await client.callTool({ name: 'bridge_send', arguments: { session, message: 'by MCP' } });
    expect(called.structuredContent).toMatchObject({ result: 'by MCP' });
    const [answer] = await halfClosed(
      (await daemon.get('/healthz')).body.socket,
      toolCall(1, 'entropic.ask', { session, prompt: 'by socket' }),
    );
    expect(answer.result.content[0].text).toBe('by socket');
    expect((await daemon.stop(session)).status).toBe(204);
  }
  expect((await daemon.kill('SIGTERM')).code).toBe(0);
}

/** A copy of the checkout, whose files a test may change. */
function checkoutIn(box) {
  for (const name of ['src', 'scripts', 'package.json', 'bunfig.toml', 'tsconfig.json'])
    cpSync(join(ROOT, name), join(box.project, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(box.project, 'node_modules'));
}

async function bunRun(box, script) {
  const server = await serverIn(box, [BUN, 'run', script], { ready: /listening on (\S+)/ });
  const { url, pid } = JSON.parse(readFileSync(join(box.state, 'daemon.json'), 'utf8'));
  box.onCleanup(() => isRunning(pid) && endTree('the daemon', identify(pid)));
  expect(realpathSync(`/proc/${pid}/exe`)).toBe(realpathSync(BUN));
  return { server, url, api: restClient(() => url, OWNER_TOKEN) };
}

suiteNeeding(noTmux, 'the build', () => {
  test('the file named by `bin` completes round trips on every door', () =>
    smokeTest([join(ROOT, JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).bin.bridged)]));

  test('the handler bundle serves with no node_modules beside it', () => {
    const box = sandbox();
    cpSync(join(ROOT, 'dist/handler.js'), join(box.project, 'handler.mjs'));
    const script = `import * as b from './handler.mjs';
      const core = await b.openCore({ config: b.parseConfig({}), store: b.memoryStore(), clock: b.systemClock, log: console });
      const app = b.createApp({ core, ownerToken: 't', hooks: b.hookDialects, page: b.pageFiles });
      for (const path of ['/tasks', '/ui']) console.log((await app.request(path, { headers: { authorization: 'Bearer t' } })).status);`;
    const options = { cwd: box.project, env: box.env, encoding: 'utf8' };
    expect(execFileSync(process.execPath, ['--input-type=module', '-e', script], options)).toBe('200\n200\n');
  });
});

suiteNeeding(noTmux ?? notInstalled(BUN), 'Bun', () => {
  test('the build completes round trips on every door', () => smokeTest([BUN, BUILT]));

  test('`bun run start` holds every kind of wait for longer than its idle time-out', async () => {
    const box = sandbox();
    checkoutIn(box);
    writeConfig(box, { tiers: { remote: { host: 'attached' } } });
    const { api, url } = await bunRun(box, 'start');
    const { session } = await api.spawn('remote');
    const [task_id, events, client] = [
      await api.queue(session, 'slow'),
      await api.events(),
      await mcpClient(url, OWNER_TOKEN),
    ];
    const [read, called] = await Promise.all([
      api.get(`/tasks/${task_id}?wait_s=14`),
      client.callTool({ name: 'bridge_wait', arguments: { task_ids: [task_id], wait_s: 14 } }),
    ]);
    expect([read.status, called.structuredContent.tasks[0].outcome]).toEqual([202, 'queued']);
    await api.cancel(task_id);
    await expect.poll(events.seen).toContainEqual(expect.objectContaining({ task_id, phase: 'cancelled' }));
  });

  test('`bun run dev` reloads on a change, and keeps its tasks', async () => {
    const box = sandbox();
    checkoutIn(box);
    writeConfig(box, { tiers: { script: box.scripted('headless') } });
    const { api, server } = await bunRun(box, 'dev');
    const { task_id } = await api.send('default', 'before');
    const file = join(box.project, 'src/app.ts');
    writeFileSync(file, readFileSync(file, 'utf8').replace('manifest.version', "'edited'"));
    await expect.poll(() => server.output.match(/listening on/g)).toHaveLength(2);
    expect((await api.get('/healthz')).body.version).toBe('edited');
    expect(await api.task(task_id)).toMatchObject({ result: 'before' });
    expect(await api.send('default', 'after')).toMatchObject({ result: 'after' });
  });

  test('a store and a terminal worker pass from Node to Bun and back', async () => {
    const box = sandbox();
    writeConfig(box, { tiers: { pane: box.scripted('tmux') } });
    const tasks = [];
    for (const runtime of [process.execPath, BUN, process.execPath]) {
      const daemon = await serve(box, { command: [runtime, BUILT] });
      expect(await Promise.all(tasks.map(({ task_id }) => daemon.task(task_id)))).toEqual(tasks);
      tasks.push(await daemon.send('default', `é👩‍👧 ${runtime}`));
      expect(tasks.at(-1).result).toBe(`é👩‍👧 ${runtime}`);
      if (tasks.length < 3) await daemon.kill('SIGTERM');
    }
    expect(box.journal('started')).toHaveLength(1);
  });
});

suiteNeeding(notInstalled(BUN), 'the command line on Bun', () => {
  test("it never sends the owner's token to a company's proxy", async () => {
    const box = sandbox();
    const company = await gatewayIn(box, (response) => response.writeHead(502).end());
    writeConfig(box, {});
    await serve(box, { command: [BUN, BUILT] });
    const { code } = await runBridged(box, ['status'], { command: [BUN, BUILT], env: { HTTP_PROXY: company.url } })
      .ended;
    expect([code, company.requests]).toEqual([0, []]);
  });
});
