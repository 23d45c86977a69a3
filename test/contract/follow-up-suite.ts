import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { noSandbox } from '../support/needs.ts';
import { repoIn } from '../support/repo.ts';
import { sandbox } from '../support/sandbox.ts';
import { GATEWAY_TOKEN } from './real-agent.ts';

const never = () => new Promise(() => {});

const storedFiles = (box, { task_id }) =>
  readdirSync(join(box.state, 'conversations', task_id), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

const lastCall = (gateway) => gateway.requests.findLast(({ isWork }) => isWork).raw;

const allWorkersGone = (bridge) => expect.poll(async () => (await bridge.get('/workers')).body.sessions).toEqual([]);

/** How every real agent must follow up a task. `start` is that of `agentSuite`. */
export function followUpSuite({ run }, start) {
  test('a follow-up resumes the conversation after a restart, at the same path, and in a sandbox where there is one', async () => {
    const box = sandbox();
    repoIn(box, { fact: 'The walrus is called Wilma.\n' });
    const folders = [];
    function* work({ text, reply }) {
      folders.push((yield run('pwd')).text.trim());
      // A summary would hold the task and its result, and never what a tool printed.
      if (text === 'learn') yield run('cat fact');
      yield reply(`Replied to ${text.slice(-5)}.`);
    }
    const tier = { isolation: 'worktree', permissions: 'auto', ...(noSandbox && { sandbox: false }) };
    const { bridge, gateway } = await start(work, { box, tier });

    const first = await bridge.delegate('coder', 'learn');
    await allWorkersGone(bridge);
    await bridge.restart();
    const second = await bridge.delegate('coder', 'again', { continue: first.task_id });
    expect(second).toMatchObject({ result: 'Replied to again.', resumed: true });
    expect(lastCall(gateway)).toContain('called Wilma');
    expect(lastCall(gateway)).toContain('Replied to learn.');
    expect(folders).toEqual([expect.stringContaining('/worktrees/'), folders[0]]);
    expect(storedFiles(box, first).filter((file) => readFileSync(file).includes(GATEWAY_TOKEN))).toEqual([]);
  }, 150_000);

  test('a task that was cancelled is resumed too, and a conversation that cannot be read gives way to a new one', async () => {
    function* work({ text, reply }) {
      if (text === 'hang') {
        yield run('uname');
        isHanging = true;
        yield never();
      }
      yield reply('Done.');
    }
    let isHanging = false;
    const { box, bridge, gateway } = await start(work, { tier: { allow_commands: [['uname']] } });
    const first = await bridge.delegate('coder', 'hang', { wait_s: 0 });
    await expect.poll(() => isHanging).toBe(true);
    await bridge.cancel(first.task_id);

    const followUp = () => bridge.delegate('coder', 'go on', { continue: first.task_id });
    expect(await followUp()).toMatchObject({ result: 'Done.', resumed: true });
    expect(lastCall(gateway)).toContain(`task ${first.task_id}`);

    for (const file of storedFiles(box, first)) if (file.includes('/agent/')) writeFileSync(file, 'broken\n');
    expect(await followUp()).toMatchObject({ result: 'Done.', resumed: false });
  }, 150_000);
}
