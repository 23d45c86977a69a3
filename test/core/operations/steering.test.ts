import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createClient } from '../../../src/client.ts';
import { startBuiltin } from '../../adapters/agents/builtin/start.ts';
import { ATTACHED, bridgeWithTask, startBridge } from '../../support/bridge.ts';
import { chatModelIn, replying } from '../../support/chat-model.ts';
import { refusal } from '../../support/client.ts';
import { noTmux, suiteNeeding } from '../../support/needs.ts';
import { commandLine, serve, writeConfig } from '../../support/process.ts';
import { repoIn } from '../../support/repo.ts';
import { OWNER_TOKEN, sandbox } from '../../support/sandbox.ts';
import { hostileText, longText, script } from '../../support/texts.ts';

const steer = (api, id, message, more) => api.post(`/tasks/${id}/messages`, { message, wait_s: 0, ...more });

const messagesIn = (text = '') =>
  [...text.matchAll(/--- begin message (\d+) ---\n(.*?)\n--- end message \1 ---/gs)].map(([, , message]) => message);

function deferred() {
  let resolve;
  const promise = new Promise((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}

const scripted = (host, tier = {}, box = sandbox()) => startBridge({ tiers: { t: box.scripted(host, tier) } }, { box });

const isHolding = ({ box }) => expect.poll(() => box.journal('step').at(-1)).toBe('hold');
const release = ({ box }) => process.kill(box.journal('started').at(-1), 'SIGUSR2');

describe('an attached worker', () => {
  test('promise 5: the inbox and the status give each message whole, in order, and a reply is taken after that', async () => {
    const { bridge, worker, id } = await bridgeWithTask();
    const texts = [hostileText('x'), ' two\n'];
    for (const text of texts) expect((await steer(bridge, id, text)).status).toBe(202);
    expect(await bridge.task(id)).toMatchObject({ steering: { count: 2, seen: 0 } });
    expect(messagesIn((await worker.inbox()).news)).toEqual(texts);

    const waiting = worker.end(id);
    await steer(bridge, id, 'three');
    expect(messagesIn((await waiting).news)).toEqual(['three']);
    expect((await worker.reply(id, 'done')).body).toMatchObject({ phase: 'done', steering: { count: 3, seen: 3 } });
    expect(await steer(bridge, id, 'late')).toEqual(refusal(409, 'conflict', /has ended/));
  });

  test("a reply is refused with the messages that it has not seen, but the owner's is not", async () => {
    const { bridge, worker, id } = await bridgeWithTask();
    await steer(bridge, id, 'one');
    const refused = await worker.reply(id, 'too soon', { status: 'failed' });
    expect([refused.status, messagesIn(refused.body.error.message)]).toEqual([409, ['one']]);
    await steer(bridge, id, 'two');
    expect(messagesIn((await worker.reply(id, 'too soon')).body.error.message)).toEqual(['two']);
    await steer(bridge, id, 'three');
    await bridge.reply(id, 'by the owner');
    expect(await bridge.task(id)).toMatchObject({ result: 'by the owner', steering: { count: 3, seen: 2 } });
  });

  test('a message that is too long for a refusal is seen only once all its pages have been read', async () => {
    const { bridge, worker, id } = await bridgeWithTask();
    const client = await bridge.mcp(worker.token);
    const call = async (name, input) =>
      (await client.callTool({ name, arguments: { task_id: id, ...input } })).structuredContent;
    const long = longText('x', 25_000);
    await steer(bridge, id, long);
    await call('bridge_status', { offset: 1000, limit: 1_000_000 });
    let news = '';
    for (let offset = 0; offset !== undefined; ) {
      expect((await call('bridge_reply', { result: 'r' })).error.message).toMatch(/Read its `news` with bridge_status/);
      const page = await call('bridge_status', { offset });
      if (offset === 0) await steer(bridge, id, 'meanwhile');
      [news, offset] = [news + page.news, page.next_offset];
    }
    expect(messagesIn(news)).toEqual([long, 'meanwhile']);
    expect(await call('bridge_reply', { result: 'r' })).toMatchObject({ phase: 'done' });
  });

  test('promise 2: messages to a queued task last through a restart, come with the task, and a retry adds none', async () => {
    const bridge = await startBridge({ tiers: ATTACHED.tiers });
    const worker = await bridge.attach();
    const id = await bridge.queue(worker.name, 'the task');
    await Promise.all([1, 2, 3].map(() => steer(bridge, id, 'one', { request_id: 'r' })));
    await bridge.restart();
    await bridge.post(`/tasks/${id}/messages`, { message: 'one', wait_s: 0 }, { headers: { 'idempotency-key': 'r' } });
    expect(await steer(bridge, id, 'other', { request_id: 'r' })).toEqual(refusal(409, 'conflict', /request_id/));
    await createClient({ url: bridge.url(), token: OWNER_TOKEN }).steer({ task_id: id, message: 'two', wait_s: 0 });
    const { message, news } = await worker.inbox();
    expect([message, messagesIn(news)]).toEqual(['the task', ['one', 'two']]);
    await worker.reply(id, 'done');
    expect(await steer(bridge, id, 'one', { request_id: 'r' })).toMatchObject({
      status: 200,
      body: { result: 'done' },
    });
  });

  test('promise 4: of a message and a reply that race, exactly one is taken', async () => {
    const bridge = await startBridge(ATTACHED);
    const worker = await bridge.attach();
    for (let round = 0; round < 10; round++) {
      const id = await bridge.queue(worker.name, 'task');
      await worker.inbox();
      const calls = [() => steer(bridge, id, 'more'), () => worker.reply(id, 'done')];
      const answers = await Promise.all((round % 2 ? calls : calls.reverse()).map((call) => call()));
      expect(answers.filter(({ status }) => status === 409)).toHaveLength(1);
      expect((await worker.reply(id, 'done')).status).toBe(200);
    }
  });

  test('promise 8: a task takes 100 messages, which are in its activity, and are deleted with its history', async () => {
    const { bridge, id } = await bridgeWithTask();
    for (let count = 1; count <= 100; count++) await steer(bridge, id, `m${count}`, { request_id: `r${count}` });
    expect(await steer(bridge, id, 'more')).toEqual(refusal(429, 'queue_full'));
    const { entries } = (await bridge.get(`/tasks/${id}/activity`)).body;
    expect(entries.filter(({ kind }) => kind === 'steer').map(({ text }) => text)).toEqual(
      Array.from({ length: 100 }, (_, at) => `m${at + 1}`),
    );
    const { idempotencyHash } = JSON.parse(await bridge.store.get(`steering:${id}-100`));
    const keys = [`steering:${id}-1`, `steering:${id}-100`, `request:${idempotencyHash}`];
    const stored = async () => (await Promise.all(keys.map((key) => bridge.store.get(key)))).filter(Boolean);
    expect(await stored()).toHaveLength(3);
    await bridge.cancel(id);
    await expect
      .poll(() => {
        bridge.clock.jump(30 * 86_400_000);
        return stored();
      })
      .toEqual([]);
  });
});

describe('bridge_send', () => {
  test('with task_id it waits for that task, and takes no field of a new one', async () => {
    const { bridge, worker, id } = await bridgeWithTask();
    const lead = await bridge.mcp();
    const send = async (input) =>
      (await lead.callTool({ name: 'bridge_send', arguments: { task_id: id, message: 'm', ...input } }))
        .structuredContent;
    for (const input of [{ session: worker.name }, { timeout_s: 5 }, { message: '' }])
      expect((await send(input)).error.code).toBe('invalid_request');
    expect((await send({ task_id: 'none' })).error.code).toBe('unknown_task');
    const sending = send();
    await worker.reply(id, (await worker.end(id)).news);
    expect(messagesIn((await sending).result)).toEqual(['m']);
  });

  test('a worker is shown only what it may use, and steers only its own children', async () => {
    const { bridge, worker, id } = await bridgeWithTask({
      tiers: {
        remote: { host: 'attached', delegates_to: ['t'] },
        lone: { host: 'attached' },
        t: sandbox().scripted('headless'),
      },
    });
    const listed = async ({ token }) =>
      (await (await bridge.mcp(token)).listTools()).tools.find(({ name }) => name === 'bridge_send')?.inputSchema;
    const other = await bridge.attach('lone');
    const { properties, required } = await listed(worker);
    expect([Object.keys(properties), required, await listed(other)]).toEqual([
      ['task_id', 'message', 'wait_s', 'request_id'],
      ['task_id', 'message'],
      undefined,
    ]);

    const child = await worker.delegate('t', script(['ask', { question: 'q', wait_s: 0 }], ['rest'], ['reply']));
    expect(await steer(worker, id, 'm')).toEqual(refusal(403, 'forbidden'));
    expect(await steer(other, child.task_id, 'm')).toEqual(refusal(403, 'forbidden'));
    const message = `use ${worker.token}`;
    await (await bridge.mcp(worker.token)).callTool({
      name: 'bridge_send',
      arguments: { task_id: child.task_id, message },
    });
    await expect.poll(async () => messagesIn((await worker.task(child.task_id)).result)).toEqual(['use [secret]']);
  });
});

test('bridged send --task takes the start of an id, and no session', async () => {
  const box = sandbox();
  writeConfig(box, { default_tier: 't', tiers: { t: box.scripted('headless') } });
  await serve(box);
  const bridged = commandLine(box);
  const { task_id } = JSON.parse((await bridged(['send', script(['hold'], ['reply']), '--no-wait', '--json'])).stdout);
  await isHolding({ box });
  const task = ['send', '--task', task_id.slice(0, 8)];
  expect((await bridged([...task, '-s', 'default', 'm'])).stderr).toMatch(/cannot be used with/);
  expect((await bridged([...task, '--no-wait'], { input: 'a\tb\n' })).code).toBe(0);
  release({ box });
  expect(messagesIn((await bridged(['wait', task_id])).stdout)).toEqual(['a\tb\n']);
  expect(await bridged([...task, 'late'])).toMatchObject({ code: 1, stderr: expect.stringContaining('has ended') });
});

describe('a headless program', () => {
  test('a last message is no reply while a message is unseen, and the next prompt brings that', async () => {
    const box = sandbox();
    const model = await chatModelIn(box, function* () {
      const id = /task ([\w-]{36})/.exec(model.requests[0].messages.at(-1).content)[1];
      const prompt = yield steer(bridge, id, 'more').then(() => ({ text: 'too soon' }));
      yield { text: `got ${messagesIn(prompt)}` };
    });
    const bridge = await startBuiltin(box, model.url, { reply: 'final_message' });
    expect(await bridge.delegate('t', 'task')).toMatchObject({ result: 'got more' });
  });

  test('one that ignores the refusal of its reply is reminded, and has been given the message once', async () => {
    const bridge = await scripted('headless');
    const id = await bridge.queue('default', script(['hold'], ['reply', 'too soon'], ['reply', 'again']));
    await isHolding(bridge);
    await steer(bridge, id, 'more');
    release(bridge);
    expect(await bridge.end(id)).toMatchObject({ result: 'again' });
    expect(messagesIn(bridge.box.journal('did_reply')[0].error.message)).toEqual(['more']);
    expect(bridge.box.journal('prompt').flatMap(messagesIn)).toEqual([]);
  });

  test.each([
    ['a question', ['ask', { question: 'q', wait_s: 0 }], 'waiting'],
    ['a child', ['delegate', { target: 'child', task: 'deaf', wait_s: 0 }], 'running:child'],
  ])('one that waits for %s is woken with the message, and goes on waiting', async (_, step, phase) => {
    const bridge = await startBridge((box) => ({
      default_tier: 't',
      tiers: { t: box.scripted('headless', { delegates_to: ['child'] }), child: box.scripted('headless') },
    }));
    const id = await bridge.queue('default', script(step, ['rest'], ['rest']));
    await bridge.reachesPhase(id, phase);
    await steer(bridge, id, 'more');
    await expect.poll(() => bridge.box.journal('did_rest')).toHaveLength(2);
    expect(bridge.box.journal('prompt').flatMap(messagesIn)).toEqual(['more']);
    expect(await bridge.task(id)).toMatchObject({ phase, steering: { seen: 1 } });
  });

  test('the worker that a task is escalated to gets all its messages', async () => {
    const box = sandbox();
    const model = await chatModelIn(box, function* () {
      yield replying(messagesIn(model.requests[0].messages.at(-1).content).join());
    });
    const bridge = await startBridge(
      {
        tiers: {
          t: box.scripted('headless', { escalate_to: 'strong' }),
          strong: { agent: 'builtin', base_url: model.url },
        },
      },
      { box },
    );
    const { task_id: id } = await bridge.delegate('t', script(['hold'], ['reply', 'too soon']), { wait_s: 0 });
    await isHolding(bridge);
    await steer(bridge, id, 'more');
    release(bridge);
    expect(await bridge.end(id)).toMatchObject({ tier: 'strong', result: 'more', steering: { count: 1, seen: 1 } });
  });

  test('builtin gets a message with its first prompt, after its next tool, and in a refusal, each once and uncut', async () => {
    const box = sandbox();
    const texts = ['queued', hostileText('x'), 'long '.repeat(1700)];
    const [started, queued] = [deferred(), deferred()];
    const told = [];
    const model = await chatModelIn(box, function* (task) {
      if (task === 'first') {
        started.resolve();
        return yield queued.promise.then(() => replying('first'));
      }
      told.push(model.requests.at(-1).messages.at(-1).content);
      told.push(yield steer(bridge, id, texts[1]).then(() => ({ tool: 'list_files', input: {} })));
      told.push(yield { tool: 'list_files', input: {} });
      const refused = yield steer(bridge, id, texts[2]).then(() => replying('too soon'));
      told.push(JSON.parse(refused).error.message);
      yield replying('done');
    });
    const bridge = await startBuiltin(box, model.url, { context_tokens: 8000 });
    await bridge.queue('default', 'first');
    await started.promise;
    const id = await bridge.queue('default', 'second');
    await steer(bridge, id, texts[0]);
    queued.resolve();
    expect(await bridge.end(id)).toMatchObject({ result: 'done' });
    expect(told.map(messagesIn)).toEqual([[texts[0]], [texts[1]], [], [texts[2]]]);
  });
});

describe('a reply in review', () => {
  const WAITS = 'touch "$0/checking" by-the-check; until test -e "$0/go"; do sleep 0.02; done; rm "$0/checking"';

  async function inReview(steps, { check = 'true', host = 'headless', before = [], max_revisions = 0 } = {}) {
    const box = sandbox();
    repoIn(box);
    const verify = { command: ['sh', '-c', `${WAITS}; ${check}`, box.dir], max_revisions };
    const bridge = await scripted(host, { isolation: 'worktree', base: 'working', apply: true, verify }, box);
    const task = script(...before, ['write', { first: '' }], ['reply', 'too soon'], ...steps);
    const { task_id: id } = await bridge.delegate('t', task, { wait_s: 0 });
    await expect.poll(() => existsSync(join(box.dir, 'checking'))).toBe(true);
    expect((await steer(bridge, id, 'more')).body).toMatchObject({ phase: 'validating' });
    return { box, bridge, id, endCheck: () => writeFileSync(join(box.dir, 'go'), '') };
  }

  async function goesBack(host) {
    const { box, bridge, id, endCheck } = await inReview([['hold'], ['write', { second: '' }], ['reply']], { host });
    endCheck();
    await isHolding(bridge);
    expect([(await bridge.task(id)).phase, existsSync(join(box.project, 'first'))]).toEqual(['revising', false]);
    release(bridge);
    const task = await bridge.end(id);
    expect(task).toMatchObject({ verification: { passed: true, revisions: 0 }, changes: { state: 'applied' } });
    expect([messagesIn(task.result), task.changes.files.map(({ path }) => path)]).toEqual([
      ['more'],
      ['first', 'second'],
    ]);
  }

  test('it goes back to its worker, and nothing is applied until the next reply', () => goesBack('headless'));
  suiteNeeding(noTmux, 'in tmux', () => test('so does one from a terminal', () => goesBack('tmux')));

  test('a check that fails meanwhile costs no revision, and its output comes with the message', async () => {
    const { bridge, id, endCheck } = await inReview([['write', { fixed: '' }], ['reply']], { check: 'test -e fixed' });
    endCheck();
    const task = await bridge.end(id);
    expect(task).toMatchObject({
      result: expect.stringMatching(/exited with 1.*more/s),
      verification: { passed: true, revisions: 0 },
    });
  });

  test('the output of such a check is not hidden by bad citations that have been mended', async () => {
    const before = [['cite', [{ path: 'absent', lines: '1' }]]];
    const options = { check: 'test -e fixed', before, max_revisions: 1 };
    const { bridge, id, endCheck } = await inReview([['write', { fixed: '' }], ['reply']], options);
    endCheck();
    expect((await bridge.end(id)).result).toMatch(/exited with 1.*more/s);
  });

  test('if its worker ends before it has seen the message, the task fails and its changes are kept', async () => {
    const { box, bridge, id, endCheck } = await inReview([]);
    await bridge.restart();
    expect(await steer(bridge, id, 'again')).toEqual(refusal(409, 'conflict', /replied and ended/));
    endCheck();
    expect(await bridge.end(id)).toMatchObject({ error: { code: 'worker_lost' }, changes: { state: 'pending' } });
    expect(existsSync(join(box.project, 'first'))).toBe(false);
  });

  test('once its changes are being applied, a message is too late', async () => {
    const box = sandbox();
    repoIn(box);
    const bridge = await scripted('headless', { isolation: 'worktree', apply: true }, box);
    const [applying, refused] = [deferred(), deferred()];
    const { store } = bridge;
    const { commit } = store;
    store.commit = async (change) => {
      if ([...change.writes.values()].some((record) => record?.includes('"state":"applied"'))) {
        applying.resolve();
        await refused.promise;
      }
      return commit(change);
    };
    const { task_id: id } = await bridge.delegate('t', script(['write', { new: '' }], ['reply', 'r']), { wait_s: 0 });
    await applying.promise;
    const answer = await steer(bridge, id, 'more').finally(refused.resolve);
    expect(answer).toEqual(refusal(409, 'conflict', /being applied/));
    expect(await bridge.end(id)).toMatchObject({ changes: { state: 'applied' } });
  });
});

suiteNeeding(noTmux, 'in a terminal', () => {
  test('promise 3: nothing is typed into a busy program, which gets the message after a restart too', async () => {
    const bridge = await scripted('tmux');
    const id = await bridge.queue('default', script(['hold'], ['reply_and_go_on', 'too soon'], ['reply', 'done']));
    await isHolding(bridge);
    await steer(bridge, id, hostileText('x'));
    await bridge.restart();
    release(bridge);
    expect(await bridge.end(id)).toMatchObject({ result: 'done' });
    expect(messagesIn(bridge.box.journal('did_reply_and_go_on')[0].error.message)).toEqual([hostileText('x')]);
    expect(bridge.box.journal('typed')).toHaveLength(1);
  });

  /** A program whose hooks the test sends, as Claude Code's. */
  async function standIn() {
    const bridge = await startBridge((box) => ({ tiers: { t: box.standIn('tmux') } }));
    await bridge.spawn('t', { name: 'w' });
    const worker = bridge.as(bridge.box.journal('env')[0].BRIDGE_TOKEN);
    const hook = async (hook_event_name, fields) =>
      (await worker.post('/hooks/claude', { hook_event_name, ...fields })).body.hookSpecificOutput?.additionalContext;
    async function line(count) {
      await expect.poll(() => bridge.box.journal('typed')).toHaveLength(count);
      return bridge.box.journal('typed').at(-1);
    }
    const id = await bridge.queue('w', 'task');
    return {
      bridge,
      worker,
      hook,
      line,
      id,
      prompt: async (count) => hook('UserPromptSubmit', { prompt: await line(count) }),
    };
  }

  test("Claude Code's hooks bring each message once, to the main agent, and point to one that they would alter", async () => {
    const { bridge, worker, hook, line, prompt, id } = await standIn();
    await line(1);
    await steer(bridge, id, 'with the task');
    expect(messagesIn(await prompt(1))).toEqual(['with the task']);
    await steer(bridge, id, 'one');
    await steer(bridge, id, 'two');
    expect(await hook('PostToolBatch', { agent_id: 'subagent' })).toBeUndefined();
    expect(messagesIn(await hook('PostToolBatch'))).toEqual(['one', 'two']);
    expect(await hook('PostToolBatch')).toBeUndefined();

    await steer(bridge, id, '<b>');
    await steer(bridge, id, 'plain');
    expect(await hook('PostToolBatch')).toMatch(/^[^\n]*\nRead its `news`[^\n]*$/);
    expect(messagesIn((await worker.task(id)).news)).toEqual(['<b>', 'plain']);
    expect(await hook('PostToolBatch')).toBeUndefined();
  });

  test('a message that comes between a typed line and its hook hides no earlier news', async () => {
    const { bridge, worker, hook, line, prompt, id } = await standIn();
    await prompt(1);
    await worker.post(`/tasks/${id}/questions`, { question: 'q', wait_s: 0 });
    await hook('Stop');
    await bridge.answer(await bridge.task(id), { answer: 'the answer', wait_s: 0 });
    await line(2);
    await steer(bridge, id, 'more');
    expect(await prompt(2)).toMatch(/the answer.*more/s);
  });

  test('a worker that never fetches a message is reminded twice, and then fails', async () => {
    const { bridge, hook, prompt, id } = await standIn();
    await prompt(1);
    await steer(bridge, id, '<b>');
    for (const count of [2, 3, 4]) {
      await hook('Stop');
      expect(await prompt(count)).toContain('Read its `news`');
    }
    await hook('Stop');
    expect(await bridge.end(id)).toMatchObject({ error: { code: 'no_reply' }, steering: { seen: 0 } });
  });

  test("an older release's Codex script, which drops the answer to ModelCall, uses up no message", async () => {
    const box = sandbox();
    const tier = { ...box.standIn('tmux'), agent: 'codex', host: 'headless' };
    const bridge = await startBridge({ tiers: { t: { ...tier, command: tier.command.with(2, 'acp') } } }, { box });
    const id = await bridge.queue('default', script(['hold']));
    await isHolding(bridge);
    await bridge.reachesPhase(id, 'running');
    await steer(bridge, id, 'more');
    const worker = bridge.as(box.journal('token')[0]);
    const hook = async (hook_event_name) => (await worker.post('/hooks/codex', { hook_event_name })).body;
    expect([await hook('PreToolUse'), await hook('ModelCall')]).toEqual([{}, {}]);
    expect(messagesIn((await hook('PostToolUse')).hookSpecificOutput.additionalContext)).toEqual(['more']);
  });
});
