import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { noSandbox, suiteNeeding } from '../support/needs.ts';
import { repoIn } from '../support/repo.ts';
import { sandbox } from '../support/sandbox.ts';
import { plant } from './real-agent.ts';

const CHECK =
  "import sum from './sum.mjs'; console.log('sum is', sum(2, 3)); process.exitCode = Math.abs(sum(2, 3) - 5);";

/** What every real agent must do in a sandbox. `start` is that of `agentSuite`. */
export function sandboxSuite({ run, write }, start) {
  suiteNeeding(noSandbox, 'in a sandbox', () => {
    test('promise 12: with permissions: auto it fixes a bug and asks nothing, and finds no secret', async () => {
      const box = sandbox();
      repoIn(box, {
        'sum.mjs': 'export default (a, b) => a - b;\n',
        'check.mjs': CHECK,
        'AGENTS.md': 'rule-of-the-root',
      });
      plant(box.dir, { 'project/.env': 'a secret', 'home/private': 'a secret' });
      const seen = [];
      function* work({ reply }) {
        const folder = (yield run('pwd')).text.trim();
        const commands = [
          'node check.mjs 2>&1 | tail -n 1; cat ~/private 2>&1; ls -A',
          'sed s/-/+/ sum.mjs > /tmp/sum && mv /tmp/sum sum.mjs && git diff | grep "^+e"',
          'git commit -qam Fix && git log --format=%s | head -n 2 && node check.mjs && echo "in $(basename /tmp)"',
        ];
        for (const command of commands) seen.push((yield run(command)).text);
        yield write(join(folder, 'NOTES'), 'Fixed.');
        yield reply('Fixed the sign.');
      }
      const rules = { isolation: 'worktree', base: 'working', apply: true, verify: { command: ['node', 'check.mjs'] } };
      const { bridge, gateway } = await start(work, {
        box,
        tier: { ...rules, permissions: 'auto', deny_read: ['.env*'] },
      });

      const task = await bridge.delegate('coder', 'fix the sum');
      expect(task).toMatchObject({
        result: 'Fixed the sign.',
        verification: { passed: true },
        changes: { state: 'applied' },
      });
      expect(task.changes.files.map(({ path }) => path)).toEqual(['NOTES', 'sum.mjs']);
      expect(seen).toEqual(
        [/sum is -1.*No such file/s, /\+export default \(a, b\) => a \+ b/, /Fix\nFirst\nsum is 5\nin tmp/].map(
          (text) => expect.stringMatching(text),
        ),
      );
      expect([
        readFileSync(join(box.project, 'sum.mjs'), 'utf8'),
        (await bridge.get(`/history/${task.task_id}`)).body.questions,
      ]).toEqual([expect.stringContaining('a + b'), []]);
      expect(gateway.requests.filter(({ raw }) => raw.includes('a secret'))).toEqual([]);
      expect(gateway.requests.findLast(({ isWork }) => isWork).raw.match(/rule-of-the-root/g)).toHaveLength(1);
    });
  });
}
