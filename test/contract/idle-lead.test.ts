import { expect, test } from 'vitest';
import { ATTACHED, startBridge } from '../support/bridge.ts';
import { noTmux, suiteNeeding } from '../support/needs.ts';
import { modelIn, startInteractiveLead } from './claude.ts';
import { CLAUDE, notInstalled } from './programs.ts';

suiteNeeding(noTmux ?? notInstalled(CLAUDE), 'the real Claude Code as an interactive lead', () => {
  test('it starts a long task, goes idle, and is woken by the result', async () => {
    const bridge = await startBridge(ATTACHED);
    const worker = await bridge.attach();
    const model = await modelIn(bridge.box, ({ said, result }) => {
      if (said.includes('the long result')) return { text: 'Woken by the long result.' };
      if (result) return { text: 'Going idle.' };
      return { tool: 'mcp__bridged__bridge_send', input: { session: worker.name, message: 'take your time' } };
    });
    const screen = startInteractiveLead(bridge.box, bridge, model);
    await expect.poll(screen).toContain('Going idle.');
    expect(await bridge.metric('open_waits')).toBe(0);
    await worker.reply((await worker.inbox()).task_id, 'the long result');
    await expect.poll(screen).toContain('Woken by the long result.');
  });

  test("it is woken by a worker's question, answers it, and is woken again by the result", async () => {
    const bridge = await startBridge(ATTACHED);
    const worker = await bridge.attach();
    let idles = 0;
    const model = await modelIn(bridge.box, ({ said, result }) => {
      const heard = said.replaceAll('&quot;', '"');
      if (heard.includes('painted blue')) return { text: 'Woken by the result.' };
      if (heard.includes('Which colour?')) {
        const [task_id, question_id] = ['task_id', 'id'].map(
          (field) => new RegExp(`"${field}":"([\\w-]+)"`).exec(heard)[1],
        );
        return { tool: 'mcp__bridged__bridge_answer', input: { task_id, question_id, answer: 'blue' } };
      }
      if (result) return { text: `Going idle ${++idles}.` };
      return { tool: 'mcp__bridged__bridge_send', input: { session: worker.name, message: 'paint it' } };
    });
    const screen = startInteractiveLead(bridge.box, bridge, model);
    await expect.poll(screen).toContain('Going idle 1.');
    const { task_id } = await worker.inbox();
    const { answer } = (await worker.post(`/tasks/${task_id}/questions`, { question: 'Which colour?' })).body;
    await expect.poll(screen).toContain('Going idle 2.');
    await worker.reply(task_id, `painted ${answer}`);
    await expect.poll(screen).toContain('Woken by the result.');
  });
});
