// These share the ports that deploy/nginx.conf names, so they are in one file.
import { expect, test } from 'vitest';
import { MODERN, mcpClient, refusal } from '../support/client.ts';
import { feed, persist } from '../support/load.ts';
import { suiteNeeding } from '../support/needs.ts';
import { commandLine } from '../support/process.ts';
import { OWNER_TOKEN, sandbox } from '../support/sandbox.ts';
import { leadArguments, leadEnvironment } from './claude.ts';
import { deploymentIn, noDeployment, PUBLIC_URL } from './deployment.ts';
import { noBrowser, openPage } from './page/browser.ts';
import { CLAUDE, notInstalled, TRUST } from './programs.ts';
import { modelIn, runToEnd } from './real-agent.ts';

const IS_LONG = Boolean(process.env.BRIDGED_LONG);
const TASKS = IS_LONG ? 10_000 : 400;
const WORKERS = 8;

suiteNeeding(noDeployment ?? noBrowser ?? notInstalled(CLAUDE), 'behind nginx', () => {
  test('every door works over TLS and under a base path, and Claude Code leads through it', async () => {
    const box = sandbox();
    const { api } = await deploymentIn(box);
    const events = await api.events();
    const { task_id, data } = await api.send('default', 'env');
    expect(data.env.BRIDGE_URL).toBe(PUBLIC_URL);
    await expect.poll(events.seen).toContainEqual(expect.objectContaining({ task_id, phase: 'done' }));

    // nginx takes the replicas in turn, so three of each reach them all.
    for (const options of [{}, {}, {}, MODERN, MODERN, MODERN]) {
      const client = await mcpClient(PUBLIC_URL, OWNER_TOKEN, options);
      const called = await client.callTool({ name: 'bridge_send', arguments: { message: 'by MCP' } });
      expect(called.structuredContent).toMatchObject({ result: 'by MCP' });
    }
    for (const _ of [1, 2, 3]) expect(await api.as(undefined).get('/tasks')).toEqual(refusal(401, 'unauthorized'));
    for (const _ of [1, 2, 3]) expect((await api.get('/openapi.json')).body.servers).toEqual([{ url: PUBLIC_URL }]);

    const bridged = commandLine(box);
    const remote = { env: { ...TRUST, BRIDGED_URL: PUBLIC_URL } };
    expect(await bridged.json(['send', 'by command'], remote)).toMatchObject({ result: 'by command' });

    const { url } = (await api.post('/ui/links')).body;
    const { page, problems, requested } = await openPage(box, url, { ignoreHTTPSErrors: true });
    await api.send('default', 'seen live');
    await page.getByText('seen live').first().waitFor();
    expect([problems, requested.filter((asked) => !asked.startsWith(`${PUBLIC_URL}/`))]).toEqual([[], []]);

    const lead = await modelIn(box, ({ result }) =>
      result
        ? { text: `It said ${JSON.parse(result.text).result}.` }
        : { tool: 'mcp__bridged__bridge_send', input: { message: 'through nginx' } },
    );
    const args = ['-p', 'Have a worker do it.', ...leadArguments({ url: () => PUBLIC_URL })];
    const env = { ...leadEnvironment(box, lead), ...TRUST, NO_PROXY: '127.0.0.1,localhost' };
    expect(await runToEnd(box, CLAUDE, args, env)).toBe('It said through nginx.\n');
  }, 120_000);

  test(`${TASKS} tasks each end once, in order, while replicas are killed, a runner is paused and the store restarts`, {
    timeout: IS_LONG ? 3_600_000 : 240_000,
  }, async () => {
    const box = sandbox();
    const { api, replicas, runners, redis } = await deploymentIn(box, { tasks: { ttl: '2h' } });
    const workers = [];
    while (workers.length < WORKERS) workers.push(await api.spawn('script'));
    expect(new Set(workers.map(({ runner }) => runner)).size).toBe(2);
    const messagesFor = ({ session }) => Array.from({ length: TASKS / WORKERS }, (_, at) => `${session} ${at}`);

    const ended = [];
    const until = (look) => expect.poll(look, { timeout: 600_000 });
    const restart = (server) => () => server.kill().then(server.start);
    const pause = (runner) => async () => {
      const mark = ended.length;
      runner.signal('SIGSTOP');
      // In the long run, until its lease has run out.
      if (IS_LONG) await until(async () => (await persist(() => api.get('/healthz'))).runners).toHaveLength(1);
      else await until(() => ended.length).toBeGreaterThan(mark + 20);
      runner.signal('SIGCONT');
    };
    const round = [pause(runners[0]), restart(redis), ...replicas.map(restart)];
    const faults = IS_LONG ? [round, pause(runners[1]), round.slice(1), round.slice(1), round.slice(1)].flat() : round;
    const suffer = async () => {
      for (const [at, fault] of faults.entries()) {
        await until(() => ended.length).toBeGreaterThan((TASKS * (at + 0.5)) / (faults.length + 2));
        expect(ended.length, 'the load outlasts the faults').toBeLessThan(TASKS);
        await fault();
      }
    };
    await Promise.all([suffer(), ...workers.map((worker) => feed(api, worker.session, messagesFor(worker), ended))]);

    expect(ended.filter(({ message, task }) => task.result !== message)).toEqual([]);
    const delivered = box.journal('task');
    for (const worker of workers) {
      expect(delivered.filter((text) => text.startsWith(`${worker.session} `))).toEqual(messagesFor(worker));
    }
    for (const { task } of ended) expect(await persist(() => api.get(`/tasks/${task.task_id}`))).toEqual(task);
    expect((await api.get('/usage')).body.tiers).toMatchObject([{ tier: 'script', tasks: TASKS }]);
  });
});
