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
});
