import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import { readConfig } from '../../src/adapters/config/yaml.ts';
import { startBridge } from '../support/bridge.ts';
import { MODERN, mcpClient, refusal, restClient } from '../support/client.ts';
import { suiteNeeding } from '../support/needs.ts';
import { OWNER_TOKEN, ROOT, sandbox } from '../support/sandbox.ts';
import { freePort, noRedis, redisIn } from '../support/servers.ts';
import { longText } from '../support/texts.ts';
import { workerdIn } from './deployment.ts';
import { notInstalled, WORKERD, WRANGLER } from './programs.ts';
import { modelIn, refusingProxy } from './real-agent.ts';
import { PASSWORD, secureRedisIn } from './secure-redis.ts';

/** workerd as the only api replica, which the workers call back too. */
async function start({ box = sandbox(), redis, storage, ...more } = {}) {
  const server = redis ?? (await redisIn(box));
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const tiers = { script: box.scripted('headless'), remote: { host: 'attached' } };
  const settings = { server: { public_url: url, port: 0 }, storage: { url: server.url, ...storage }, tiers, ...more };
  await workerdIn(box, port, settings, { BRIDGED_TOKEN: OWNER_TOKEN, PASSWORD });
  const runner = await startBridge(settings, { box, role: 'runner', env: { PASSWORD } });
  return { box, url, redis: server, runner, api: restClient(() => url, OWNER_TOKEN) };
}

suiteNeeding(noRedis ?? notInstalled(WORKERD, WRANGLER), 'Workers', () => {
  test('workerd serves REST, both eras of MCP, events and the page', async () => {
    const { box, url, api } = await start();
    const events = await api.events();
    const { session } = await api.spawn('script');
    const message = longText(join(box.dir, 'ran'), 1_000_000);
    const { task_id, result } = await api.send(session, message);
    expect(result).toBe(message);
    await expect.poll(events.seen).toContainEqual(expect.objectContaining({ task_id, phase: 'done' }));
    for (const options of [{}, MODERN]) {
      const client = await mcpClient(url, OWNER_TOKEN, options);
      const called = await client.callTool({
        name: 'bridge_delegate',
        arguments: { target: 'script', task: 'by MCP' },
      });
      expect(called.structuredContent).toMatchObject({ result: 'by MCP' });
    }
    expect(await (await fetch(`${url}/ui`)).text()).toContain('<title>bridged');
    expect(await api.as('wrong').get('/tasks')).toEqual(refusal(401, 'unauthorized'));
  });

  test('its waits are capped, and leave no connection to the store behind', async () => {
    const { api, runner, redis } = await start({ limits: { open_waits: 20 } });
    const worker = await runner.attach();
    const id = await runner.queue(worker.name, 'slow');
    await worker.inbox();
    const connections = async () => (await redis.clients()).length;
    const before = await connections();
    const waits = Array.from({ length: 20 }, () => api.end(id));
    await expect.poll(() => api.metric('open_waits')).toBe(20);
    expect(await api.get(`/tasks/${id}?wait_s=1`)).toEqual(refusal(429, 'at_capacity'));
    await worker.reply(id, 'for all');
    for (const task of await Promise.all(waits)) expect(task.result).toBe('for all');
    await expect.poll(connections).toBe(before);
  });

  test('it gives 503 while the store is down, and a wait that is open rides that out', async () => {
    const { api, runner, redis } = await start();
    const worker = await runner.attach();
    const id = await runner.queue(worker.name, 'slow');
    await worker.inbox();
    const waiting = api.end(id);
    await expect.poll(async () => (await redis.clients()).filter((line) => line.includes(' sub=1'))).toHaveLength(2);
    await redis.kill();
    expect(await api.get('/tasks')).toEqual(refusal(503, 'storage_unavailable'));
    await redis.start();
    await expect.poll(async () => (await worker.reply(id, 'after all')).status).toBe(200);
    expect(await waiting).toMatchObject({ result: 'after all' });
  });

  test('it reaches a store over TLS, with a password', async () => {
    const box = sandbox();
    const { api } = await start({ box, redis: await secureRedisIn(box), storage: { password_env: 'PASSWORD' } });
    expect(await api.delegate('script', 'securely')).toMatchObject({ result: 'securely' });
  });

  test("wrangler's dry run accepts wrangler.toml, whose config bridged accepts", async () => {
    const box = sandbox();
    const shipped = readFileSync(join(ROOT, 'wrangler.toml'), 'utf8');
    const { main, vars } = parse(shipped);
    expect(readConfig(vars.BRIDGED_CONFIG, 'wrangler.toml').storage.url).toMatch(/^rediss:/);
    // The other suites are using the checkout's own build, so here the build step copies it.
    writeFileSync(join(box.project, 'wrangler.toml'), shipped);
    const build = `mkdir dist && cp ${JSON.stringify(join(ROOT, main))} dist`;
    writeFileSync(join(box.project, 'package.json'), JSON.stringify({ scripts: { build } }));
    const env = { ...box.env, ...refusingProxy(await modelIn(box, () => ({}))), WRANGLER_SEND_METRICS: 'false' };
    const run = promisify(execFile)(process.execPath, [WRANGLER, 'deploy', '--dry-run'], { cwd: box.project, env });
    expect((await run).stdout).toMatch(/Total Upload.*BRIDGED_CONFIG.*dry-run: exiting/s);
  });
});
