import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sandbox } from '../support/sandbox.ts';
import { modelIn, plant, workerScript } from './real-agent.ts';

/** Polls, since an agent makes one more call after its reply, and some ask for a title. */
export const expectCountedAs = (readUsage, { served }) =>
  expect
    .poll(async () => {
      const { turns, input_tokens, output_tokens, estimated } = await readUsage();
      return [turns - served.calls, input_tokens - served.input, output_tokens - served.output, estimated];
    })
    .toEqual([0, 0, 0, undefined]);

/** What every real agent must do through the model proxy. `start` is that of `agentSuite`. */
export function gatewaySuite(agent, start) {
  const { run, write } = agent;
  const chatOnly = { tier: { api: 'chat' }, model: { isStrictChat: true } };

  test('it fixes a bug through a strict server that has only Chat Completions, and its usage is what that counted', async () => {
    const box = sandbox();
    const check = "import sum from './sum.mjs'; console.log('sum is', sum(2, 3)); process.exitCode = sum(2, 3) - 5;";
    plant(box.project, { 'sum.mjs': 'export default (a, b) => a - b;\n', 'check.mjs': check });
    const seen = [];
    const work = function* ({ reply }) {
      seen.push((yield { text: 'Let me look.', ...run('node check.mjs') }).text);
      if (agent.read) yield agent.read(join(box.project, 'sum.mjs'));
      yield write(join(box.project, 'sum.mjs'), 'export default (a, b) => a + b;');
      seen.push((yield run('node check.mjs')).text);
      yield reply('Fixed the sign.');
    };
    const tier = {
      ...chatOnly.tier,
      allow_commands: [['node', 'check.mjs']],
      verify: { command: ['node', 'check.mjs'] },
    };
    const { bridge, gateway } = await start(work, { ...chatOnly, box, tier });
    const task = await bridge.send('default', 'fix the sum');
    expect(gateway.complaints).toEqual([]);
    expect(task).toMatchObject({ result: 'Fixed the sign.', verification: { passed: true, revisions: 0 } });
    expect(seen).toEqual([expect.stringContaining('sum is -1'), expect.stringContaining('sum is 5')]);
    await bridge.reachesState('default', 'idle');
    await expectCountedAs(async () => (await bridge.task(task.task_id)).usage, gateway);
  });

  test('promise 11: a looping worker stops within one call of its budget, and its edits are kept', async () => {
    const box = sandbox();
    const git = (...args) =>
      execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args], {
        cwd: box.project,
        env: box.env,
        encoding: 'utf8',
      });
    git('init', '-q');
    git('commit', '-q', '--allow-empty', '-m', 'Start');
    let folder;
    const loop = function* () {
      folder = (yield run('pwd')).text.trim().split('\n')[0];
      yield write(join(folder, 'kept.txt'), 'kept');
      for (let n = 0; ; n++) yield run(`echo ${n}`);
    };
    const tier = { isolation: 'worktree', allow_commands: [['pwd'], ['echo']], budget: { task_tokens: 60 } };
    const { bridge, gateway } = await start(loop, { box, tier });
    const { task_id, error, changes } = await bridge.delegate('coder', 'go on for ever');
    expect([error.code, changes.files]).toMatchObject(['budget_exceeded', [{ path: 'kept.txt' }]]);
    expect(git('show', `${changes.commit}:kept.txt`).trim()).toBe('kept');
    await expect.poll(async () => (await bridge.get('/workers')).body.sessions).toEqual([]);
    // Each call is 11 tokens, so the sixth spends the budget.
    expect(gateway.served.calls).toBe(6);
    await expectCountedAs(async () => (await bridge.task(task_id)).usage, gateway);
  });

  test('when its gateway answers 429, the lead sees why, and the task finishes on the fallback', async () => {
    const box = sandbox();
    let goOn;
    const seen = new Promise((resolve) => {
      goOn = resolve;
    });
    const spare = await modelIn(
      box,
      workerScript(function* ({ reply }) {
        yield seen.then(() => reply('from the fallback'));
      }),
      chatOnly.model,
    );
    const limited = function* () {
      for (;;) yield { status: 429, message: 'Too many requests.' };
    };
    const fallback = [{ base_url: spare.url, api: 'chat', model: 'spare-coder' }];
    const { bridge } = await start(limited, { box, tier: { fallback } });
    const id = await bridge.queue('default', 'go');
    await expect
      .poll(async () => (await bridge.task(id)).delay)
      .toMatchObject({ reason: 'rate_limited', message: expect.stringContaining('Too many requests.') });
    goOn();
    expect(await bridge.end(id)).toMatchObject({
      result: 'from the fallback',
      warning: expect.stringContaining('fallback'),
    });
    expect(spare.complaints).toEqual([]);
  });

  test('promise 1: an answer that is cut off, broken or empty is never the result', async () => {
    const answers = function* () {
      yield { text: 'Half of a sent', finish: 'length' };
      yield { text: 'Half of another', finish: 'error' };
      yield { text: 'The whole of it.' };
    };
    const empty = function* ({ text }) {
      if (text === 'recover') return yield* answers();
      for (;;) yield { text: '<think>Hmm.</think> ' };
    };
    const { bridge, gateway } = await start(empty, { ...chatOnly, tier: { ...chatOnly.tier, reply: 'final_message' } });
    expect(await bridge.send('default', 'recover')).toMatchObject({ result: 'The whole of it.' });
    expect((await bridge.send('default', 'say nothing')).error).toEqual({
      code: 'model_error',
      message: expect.stringContaining('empty'),
    });
    expect(gateway.complaints).toEqual([]);
  });

  test('after an overflow it compacts its history, and finishes the task', async () => {
    const box = sandbox();
    plant(box.project, { 'long.txt': 'far too long\n'.repeat(500) });
    let [id, overflows] = [undefined, 0];
    const script = ({ raw, said, result }) => {
      if (result?.tool.endsWith('reply')) return { text: 'Finished.' };
      // Claude Code offers its tools even when it asks for a summary.
      if (said.includes('<summary>')) return { text: 'It read a long file.' };
      if (raw.includes('far too long'))
        return ++overflows && { status: 400, message: "This model's maximum context length is 8192 tokens." };
      return overflows
        ? { tool: 'mcp__bridge__bridge_reply', input: { task_id: id, result: 'went on' } }
        : run('cat long.txt');
    };
    const { bridge } = await start(undefined, {
      ...chatOnly,
      box,
      script,
      tier: { ...chatOnly.tier, allow_commands: [['cat']] },
    });
    id = await bridge.queue('default', 'read it');
    expect([await bridge.end(id), overflows > 0]).toMatchObject([{ result: 'went on' }, true]);
  });

  if (!agent.subagent) return;

  test('promise 11: it waits for its subagents, and their calls are counted', async () => {
    let id;
    const script = ({ headers, result }) => {
      if (headers['x-claude-code-agent-id']) return { text: 'The subagent looked.' };
      if (!result) return agent.subagent('Look around.');
      return result.tool.endsWith('reply')
        ? { text: 'Finished.' }
        : { tool: 'mcp__bridge__bridge_reply', input: { task_id: id, result: result.text } };
    };
    const { bridge, gateway } = await start(undefined, { script });
    id = await bridge.queue('default', 'go');
    expect(await bridge.end(id)).toMatchObject({ result: expect.stringContaining('The subagent looked.') });
    await expect.poll(() => gateway.requests.some(({ headers }) => headers['x-claude-code-agent-id'])).toBe(true);
    await expectCountedAs(async () => (await bridge.task(id)).usage, gateway);
  });
}
