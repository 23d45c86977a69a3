import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { instructionsPrompt } from '../../../src/adapters/agents/conventions/prompt.ts';
import { plant } from '../../contract/real-agent.ts';
import { startBridge } from '../../support/bridge.ts';
import { chatModelIn, replying } from '../../support/chat-model.ts';
import { repoIn } from '../../support/repo.ts';
import { sandbox } from '../../support/sandbox.ts';
import { startBuiltin } from './builtin/start.ts';

const marksIn = (text) => text.match(/(rule|unwanted)-[a-z]+/g);

test("the builtin agent gets each folder's instructions once, from a worktree and from the user's ignored files", async () => {
  const box = sandbox();
  plant(box.dir, { 'home/notes.md': 'unwanted-home', 'AGENTS.md': 'unwanted-above' });
  const links = {
    'a/AGENTS.md': join(box.home, 'notes.md'),
    'a/b/AGENTS.md': '../../key',
    'a/b/c/AGENTS.md': '../../../AGENTS.md',
  };
  for (const [name, target] of Object.entries(links)) {
    mkdirSync(dirname(join(box.project, name)), { recursive: true });
    symlinkSync(target, join(box.project, name));
  }
  repoIn(box, {
    '.gitignore': 'ignored.md\na/b/CLAUDE.md\n',
    'AGENTS.md':
      '\ufeffrule-root\r\nSee @docs/our\\ style.md, not `@code.md`, @key, @denied.md or @ignored.md.\r\n```\r\n@code.md\r\n```',
    'CLAUDE.md': 'unwanted-kind',
    'docs/our style.md': 'rule-imported @../AGENTS.md',
    'code.md': 'unwanted-code',
    key: 'unwanted-key',
    'denied.md': 'unwanted-denied',
    'ignored.md': 'unwanted-ignored',
    'a/.claude/CLAUDE.md': 'rule-other',
    'a/b/CLAUDE.md': 'rule-ignored',
    'a/b/c/d/AGENTS.md': 'unwanted-below',
  });
  execFileSync('mkfifo', [join(box.project, 'a/CLAUDE.md')]);
  const model = await chatModelIn(box, function* () {
    yield replying('done');
  });
  const bridge = await startBuiltin(box, model.url, { isolation: 'worktree', deny_read: ['denied.md'] });
  expect(await bridge.delegate('t', 'go', { cwd: join(box.project, 'a/b/c') })).toMatchObject({ result: 'done' });
  expect(marksIn(JSON.stringify(model.requests[0]))).toEqual([
    'rule-root',
    'rule-imported',
    'rule-other',
    'rule-ignored',
  ]);
  expect(model.requests[0].messages[0].content).toContain('--- ../../../AGENTS.md ---\nrule-root');
});

/** Starts a stand-in for Claude Code that prints a file of its config and exits. Returns the start's failure. */
async function startClaude(box, printer, tier) {
  const command = ['sh', '-c', `cd "$CLAUDE_CONFIG_DIR" && ${printer} >&2`];
  const t = { agent: 'claude', host: 'headless', base_url: 'http://127.0.0.1:9', command, ...tier };
  const bridge = await startBridge({ tiers: { t } }, { box });
  return (await bridge.post('/workers', { tier: 't' })).body.error.message;
}

test("Claude Code also gets the project's rules, but nothing from a home folder that is a repository", async () => {
  const box = sandbox();
  box.env.HOME = box.dir;
  execFileSync('git', ['init', '-q', box.dir], { env: box.env });
  plant(box.dir, { '.claude/CLAUDE.md': 'unwanted-home' });
  plant(box.project, {
    'CLAUDE.md': ' \n',
    'AGENTS.md': 'rule-main',
    '.claude/rules/web/all.md': 'rule-general',
    '.claude/rules/some.md': '---\npaths: ["*.py"]\n---\nunwanted-scoped',
  });
  expect(marksIn(await startClaude(box, 'cat CLAUDE.md'))).toEqual(['rule-main', 'rule-general']);
});

test("a worktree obeys the deny rules of the user's local settings, and broken settings stop the start", async () => {
  const box = sandbox();
  repoIn(box);
  plant(box.project, { '.claude/settings.local.json': { permissions: { deny: ['Read(./.env)'] } } });
  const printed = await startClaude(box, "grep -o 'Read([^)]*)' settings.json", { isolation: 'worktree' });
  expect(printed.match(/Read\(.*\)/g)).toEqual([
    expect.stringMatching(`^Read\\(/${box.state}/worktrees/[\\w-]+/\\*\\*/\\.env\\)$`),
    `Read(/${box.project}/**/.env)`,
  ]);

  const broken = sandbox();
  plant(broken.project, { '.claude/settings.json': '{"permissions": ' });
  expect(await startClaude(broken, 'true')).toContain('.claude/settings.json is not valid JSON');
});

test.each([0, 300, 1000, 5000])('instructions are cut to %i bytes, the longest first, between characters', (bytes) => {
  const files = ['語'.repeat(9000), 'short', 'é'.repeat(9000)].map((text, at) => ({ name: `${at}.md`, text }));
  const prompt = instructionsPrompt(files, bytes);
  expect(Buffer.byteLength(prompt)).toBeLessThanOrEqual(bytes);
  expect(Buffer.byteLength(prompt)).toBeGreaterThan(bytes - 5);
  expect(prompt).not.toContain('\ufffd');
  if (bytes >= 1000) expect(prompt).toMatch(/語\n\[Cut.*1\.md ---\nshort\n\n.*é\n\[Cut/s);
});

test('many short files are all given, while there is room for them', () => {
  const files = Array.from({ length: 60 }, (_, at) => ({ name: `${at}.md`, text: 'rule-short' }));
  expect(marksIn(instructionsPrompt(files, 9000))).toHaveLength(60);
});
