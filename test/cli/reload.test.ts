import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { trust } from '../../src/adapters/config/trust.ts';
import { startBridge } from '../support/bridge.ts';
import { MODERN, mcpClient, refusal } from '../support/client.ts';
import { commandLine, serve, writeConfig } from '../support/process.ts';
import { OWNER_TOKEN, sandbox } from '../support/sandbox.ts';
import { sdkClient } from '../support/socket.ts';
import { stdioLead } from '../support/stdio-lead.ts';

async function daemonWith(settings, options) {
  const box = sandbox();
  const file = join(box.project, 'bridged.yaml');
  writeConfig(box, settings(box));
  const daemon = await serve(box, options);
  function reload(next) {
    if (next) writeConfig(box, next);
    trust({ folder: box.project, env: box.env }, readFileSync(file));
    return daemon.post('/config/reload');
  }
  return { box, file, daemon, reload };
}

test('a lead, a command and doctor are told of a changed config until init has loaded it', async () => {
  const { box, daemon } = await daemonWith((box) => ({ default_tier: 't', tiers: { t: box.scripted('headless') } }));
  const [bridged, lead] = [commandLine(box), await stdioLead(box)];
  const delegate = async (target) =>
    (await lead.callTool({ name: 'bridge_delegate', arguments: { target, task: 'm' } })).structuredContent;
  const told = async () => {
    const runs = await Promise.all([['doctor'], ['send', 'x']].map((args) => bridged(args)));
    return [(await delegate('t')).warning ?? '', ...runs.map(({ stdout, stderr }) => stdout + stderr)];
  };
  const tiers = { t: box.scripted('headless'), added: box.scripted('headless') };
  writeConfig(box, { default_tier: 't', tiers });
  const stale = expect.stringMatching(/config has changed since the daemon read it.*`bridged init`/s);
  expect((await delegate('added')).error).toMatchObject({ code: 'unknown_tier', hint: stale });
  expect(await told()).toEqual([stale, stale, stale]);
  expect(await daemon.post('/config/reload')).toMatchObject(refusal(400, 'invalid_request', /is new or has changed/));

  expect((await bridged(['init'])).stderr).toContain('The daemon has read the config again. Changed: tiers.added.');
  expect(await delegate('added')).toMatchObject({ status: 'done' });
  expect((await told()).join()).not.toMatch(/config has changed|bridged restart/);

  const keyed = { base_url: 'http://127.0.0.1:9', token_env: 'NEW_KEY' };
  writeConfig(box, { default_tier: 't', log_level: 'debug', mcp: { answers: 'brief' }, tiers: { ...tiers, keyed } });
  expect((await bridged(['init'])).stderr).toMatch(/still has the old log_level.*\n.*lacks NEW_KEY/);
  expect((await lead.callTool({ name: 'bridge_send', arguments: { message: 'm' } })).content).toMatchObject([
    { text: expect.stringMatching(/^done/) },
    { text: 'The daemon still has the old log_level. Run `bridged restart`.' },
  ]);
});

test('every kind of lead hears that the tool list has changed, and through `bridged mcp` after a restart too', async () => {
  const { box, daemon, reload } = await daemonWith(() => ({ tiers: { first: { host: 'attached' } } }));
  const { socket } = (await daemon.get('/healthz')).body;
  const connections = {
    stdio: (options) => stdioLead(box, { options }),
    http: (options) => mcpClient(daemon.url, OWNER_TOKEN, options),
    socket: (options) => sdkClient(socket, options),
  };
  const heard = {};
  for (const [name, connect] of Object.entries(connections)) {
    for (const [era, options] of Object.entries({ legacy: {}, modern: MODERN })) {
      const onChanged = (_, tools) => {
        heard[`${name} ${era}`] = /Tiers: (\D*)/.exec(
          tools?.find((tool) => tool.name === 'bridge_spawn').description,
        )?.[1];
      };
      await connect({ ...options, listChanged: { tools: { debounceMs: 0, onChanged } } });
    }
  }
  // A client of the handshake era does not say when it has begun to listen.
  let round = 0;
  await expect
    .poll(
      async () => {
        if (Object.keys(heard).length < 6) await reload({ tiers: { [`second${round++}`]: { host: 'attached' } } });
        return Object.values(heard);
      },
      { interval: 200 },
    )
    .toEqual(Array(6).fill('second'));

  await daemon.kill('SIGTERM');
  writeConfig(box, { tiers: { third: { host: 'attached' } } });
  await serve(box);
  await expect.poll(() => [heard['stdio legacy'], heard['stdio modern']]).toEqual(['third.', 'third.']);
});

test('a running task keeps its rules and its program, and the next task gets the new ones', async () => {
  const settings = (box, word, more) => ({
    worker: { max: 2 },
    ...more,
    tiers: { t: box.scripted('headless', { env: { WORD: word }, verify: { command: ['echo', word] } }) },
  });
  const { box, daemon, reload } = await daemonWith((box) => settings(box, 'old', { default_tier: 't' }));
  const { session } = await daemon.spawn('t');
  const running = await daemon.queue(session, 'hold');
  await expect.poll(() => box.journal('task')).toEqual(['hold']);
  await daemon.delegate('t', 'hold', { wait_s: 0 });
  const waiting = await daemon.delegate('t', 'needs a slot', { wait_s: 0 });

  expect((await reload(settings(box, 'new', { worker: { max: 3 }, server: { port: 1 } }))).body).toEqual({
    changed: ['worker.max', 'default_tier', 'tiers.t.verify.command', 'tiers.t.env.WORD'],
    needs_restart: ['server.port'],
    unset_variables: [],
  });
  expect(await daemon.end(waiting.task_id)).toMatchObject({ status: 'done' });
  process.kill(box.journal('started')[0], 'SIGUSR2');
  expect(await daemon.end(running)).toMatchObject({ result: 'held', verification: { command: ['echo', 'old'] } });
  expect(await daemon.send(session, 'sh echo $WORD')).toMatchObject({
    result: 'new\n',
    verification: { command: ['echo', 'new'] },
  });
  expect(box.journal('resumed')).toHaveLength(1);
  expect((await reload()).body).toMatchObject({ changed: [], needs_restart: ['server.port'] });
});

test("a bad config changes nothing, and a new tier's secret is redacted", async () => {
  const env = { ODD_NAME: 'a-key-for-tests' };
  const { box, file, daemon, reload } = await daemonWith((box) => ({ tiers: { t: box.scripted('headless') } }), {
    env,
  });
  writeFileSync(file, 'tiers: {t: {modle: m}}');
  expect(await reload()).toMatchObject(refusal(400, 'invalid_request', /modle/));
  expect(await daemon.delegate('t', 'm')).toMatchObject({ status: 'done' });

  await reload({
    tiers: { t: box.scripted('headless'), u: { base_url: 'http://127.0.0.1:9', token_env: 'ODD_NAME' } },
  });
  expect((await daemon.delegate('t', `throw ${env.ODD_NAME}`)).error.message).toContain('[secret]');
});

test('only the owner reloads, and only a config that came from a file', async () => {
  const bridge = await startBridge({ tiers: { remote: { host: 'attached' } } });
  expect(await (await bridge.attach()).post('/config/reload')).toMatchObject(refusal(403, 'forbidden'));
  expect(await bridge.post('/config/reload')).toMatchObject(refusal(409, 'conflict'));
});
