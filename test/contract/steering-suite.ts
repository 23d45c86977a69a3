import { join } from 'node:path';
import { expect, test } from 'vitest';
import { longText } from '../support/texts.ts';

/** What every real agent must do with a message that is added to its task. `start` is that of `agentSuite`. */
export function steeringSuite({ run, write }, start) {
  test('a message that is added in the middle of a task is in the next model call, once, and no reply gets past it', async () => {
    const calls = [];
    const fetched = [];
    let long;
    function* work({ reply }) {
      const { task_id } = reply('').input;
      const { session } = JSON.parse((yield { tool: 'mcp__bridge__bridge_status', input: { task_id } }).text);
      /** The message is added while the model is answering. */
      function* steered(message, step) {
        const adding = bridge.post(`/tasks/${task_id}/messages`, { message, wait_s: 0 });
        yield adding.then(() => step);
        calls.push(gateway.requests.findLast(({ isWork }) => isWork));
      }
      yield* steered(' after-a-command\t"é" $HOME\n', run('uname'));
      yield* steered('after-a-failure', run('ls missing'));
      yield* steered('after-an-edit', write(join(box.project, 'new.txt'), 'new'));
      yield* steered('after-a-bridge-tool', { tool: 'mcp__bridge__bridge_status', input: { session } });
      yield* steered('before-a-reply', reply('too soon'));
      yield* steered('beside-a-reply', { ...run('uname'), second: reply('too soon') });
      yield* steered('before-a-stop', { text: 'I think that I am done.' });
      yield* steered(long, run('uname'));
      for (let offset = 0; offset !== undefined; ) {
        const { text } = yield { tool: 'mcp__bridge__bridge_status', input: { task_id, limit: 50_000, offset } };
        const page = JSON.parse(text);
        fetched.push(page.news);
        offset = page.next_offset;
      }
      yield reply('steered');
    }
    const { box, bridge, gateway } = await start(work, { tier: { allow_commands: [['ls'], ['uname']] } });
    long = longText(join(box.dir, 'ran'), 30_000);

    expect(await bridge.delegate('coder', 'work')).toMatchObject({
      result: 'steered',
      steering: { count: 8, seen: 8 },
    });
    const words =
      'after-a-command after-a-failure after-an-edit after-a-bridge-tool before-a-reply beside-a-reply before-a-stop'.split(
        ' ',
      );
    expect(calls.map(({ raw }) => raw.match(new RegExp(words.join('|'), 'g')))).toEqual(
      calls.map((_, at) => words.slice(0, at + 1)),
    );
    expect(calls[0].said + calls[0].result.text).toContain('---\n after-a-command\t"é" $HOME\n\n--- end message 1 ---');
    expect(calls[7].said + calls[7].result.text).toContain('Read its `news` with bridge_status');
    expect(fetched.join('')).toContain(`--- begin message 8 ---\n${long}\n--- end message 8 ---`);
  });
}
