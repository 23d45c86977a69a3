import { expect, test } from 'vitest';
import { chatModelIn, replying } from '../support/chat-model.ts';
import { noTmux, suiteNeeding } from '../support/needs.ts';
import { repoIn } from '../support/repo.ts';
import { sandbox } from '../support/sandbox.ts';
import { claudeBridge, modelIn, runLead } from './claude.ts';
import { CLAUDE, CLAUDE_ACP, notInstalled } from './programs.ts';

const PROJECT = {
  '.gitignore': 'vendor/\n',
  'vendor/check.mjs': "export const check = (got, wanted) => { if (got !== wanted) throw new Error('got ' + got); };\n",
  'test.mjs': "import { check } from './vendor/check.mjs';\nimport { rate } from './rate.mjs';\ncheck(rate, 7);\n",
  'rate.mjs': 'export const rate = 0;\n',
  'notes.txt': 'The winter rate is 7.\nThe summer rate is 9.\n',
};

suiteNeeding(noTmux ?? notInstalled(CLAUDE, CLAUDE_ACP), 'a real lead and a real coder', () => {
  test.each(['tmux', 'headless'])(
    'in %s it asks, delegates, fails its check, revises, and hands over a branch',
    async (host) => {
      const box = sandbox();
      const git = repoIn(box, PROJECT);
      const small = await chatModelIn(box, function* (task) {
        yield replying(yield { tool: 'search', input: { pattern: task } });
      });
      function* coder({ ask, reply }) {
        const season = JSON.parse((yield ask('Which season?')).text).answer;
        const folder = (yield { tool: 'Bash', input: { command: 'pwd' } }).text.trim();
        yield { tool: 'mcp__bridge__bridge_delegate', input: { target: 'reader', task: `${season} rate`, wait_s: 0 } };
        const rate = /rate is (\d)/.exec((yield { text: 'Waiting for the reader.' }).said)[1];
        const file_path = `${folder}/rate.mjs`;
        yield { tool: 'Read', input: { file_path } };
        yield { tool: 'Write', input: { file_path, content: `export const rate = '${rate}';\n` } };
        yield reply('Set it.');
        expect((yield { text: 'Done.' }).said).toContain('got 7');
        yield { tool: 'Write', input: { file_path, content: `export const rate = ${rate};\n` } };
        yield reply('Set it, as a number.');
      }
      const tier = {
        isolation: 'worktree',
        setup: ['sh', '-c', 'ln -s "$BRIDGE_PROJECT/vendor" vendor'],
        verify: { command: [process.execPath, 'test.mjs'] },
        delegates_to: ['reader'],
      };
      const settings = { tiers: { reader: { agent: 'builtin', base_url: small.url, permissions: 'read_only' } } };
      const { bridge } = await claudeBridge(host, coder, { box, tier, settings });
      const stream = await bridge.events();
      const lead = await modelIn(box, ({ result }) => {
        if (!result)
          return {
            tool: 'mcp__bridged__bridge_delegate',
            input: { target: 'coder', task: 'Fix the test.', context: [{ path: 'test.mjs' }] },
          };
        const { task_id, question } = JSON.parse(result.text);
        if (!question) return { text: result.text };
        return { tool: 'mcp__bridged__bridge_answer', input: { task_id, question_id: question.id, answer: 'winter' } };
      });

      const task = JSON.parse(await runLead(box, bridge, lead));
      expect(task).toMatchObject({
        result: 'Set it, as a number.',
        verification: { passed: true, revisions: 1 },
        changes: { files: [{ path: 'rate.mjs', added: 1, removed: 1 }] },
      });
      expect([git('show', `${task.changes.branch}:rate.mjs`), git('status', '--porcelain')]).toEqual([
        'export const rate = 7;',
        '',
      ]);
      expect(
        stream
          .seen()
          .filter(({ task_id }) => task_id === task.task_id)
          .map(({ phase }) => phase)
          .join(' '),
      ).toBe(
        'queued starting delivering running waiting running running:reader running validating revising validating done',
      );
    },
  );
});
