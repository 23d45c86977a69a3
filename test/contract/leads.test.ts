import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { applying } from '../support/folder.ts';
import { suiteNeeding } from '../support/needs.ts';
import { commandLine, writeConfig } from '../support/process.ts';
import { repoIn } from '../support/repo.ts';
import { sandbox } from '../support/sandbox.ts';
import { script } from '../support/texts.ts';
import { leadEnvironment } from './claude.ts';
import { runCodexLead } from './codex.ts';
import { runOpencodeLead } from './opencode.ts';
import { CLAUDE, CODEX, notInstalled, OPENCODE } from './programs.ts';
import { modelIn, plant, runToEnd } from './real-agent.ts';

const JOB_S = process.env.BRIDGED_LONG === '1' ? 600 : 0;
const TIMEOUT_MS = (JOB_S + 110) * 1000;

/**
 * Each runs on the entry that `init` installed, and asks for its default model, whose name decides how it offers tools.
 * The flags and keys stand for a person's yes to a tool call.
 */
const LEADS = {
  claude: {
    program: CLAUDE,
    run: (box, model) =>
      runToEnd(
        box,
        CLAUDE,
        ['-p', 'Have a worker do it.', '--allowedTools', 'mcp__bridged', '--permission-mode', 'dontAsk'],
        {
          ...leadEnvironment(box, model),
          ANTHROPIC_MODEL: undefined,
          // Tool search is on by default with Anthropic's own API.
          ENABLE_TOOL_SEARCH: 'true',
          // On a busy machine, starting the daemon from source outlasts its usual wait for servers.
          MCP_CONNECT_TIMEOUT_MS: '30000',
        },
        TIMEOUT_MS,
      ),
  },
  codex: {
    program: CODEX,
    run(box, model) {
      const installed = readFileSync(join(box.home, '.codex/config.toml'), 'utf8');
      return runCodexLead(box, model, `${installed}default_tools_approval_mode = "approve"\n`, TIMEOUT_MS);
    },
  },
  opencode: {
    program: OPENCODE,
    run: (box, model) =>
      runOpencodeLead(box, model, { provider: { opencode: { options: { baseURL: `${model.url}/v1` } } } }, TIMEOUT_MS),
  },
};

function setUp(name, model, box) {
  const bin = join(box.dir, 'bin');
  mkdirSync(bin);
  symlinkSync(LEADS[name].program, join(bin, name));
  return commandLine(box, { env: { ...leadEnvironment(box, model), PATH: `${bin}:/usr/bin:/bin`, BRIDGED_TOKEN: '' } });
}

const SUM = 'export const sum = (a, b) => a - b;\n\n\n\n\nexport const name = "old";\n';
const TEST = `import assert from 'node:assert';
import { sum } from './sum.mjs';
assert.equal(sum(2, 3), 5);
console.log('ok - a passing test, whose output the lead must not pay for\\n'.repeat(100));
`;
const RESULT = 'sum now adds.';

for (const [name, { program, run }] of Object.entries(LEADS)) {
  suiteNeeding(notInstalled(program), `${name} as a lead`, () => {
    test('set up by `init --install`, it gets a fix into its folder with one call', {
      timeout: TIMEOUT_MS + 60_000,
    }, async () => {
      const box = sandbox();
      const task = script(['sh', `sleep ${JOB_S}; sed -i 's/a - b/a + b/' sum.mjs`], ['reply', RESULT]);
      const call = { tool: 'mcp__bridged__bridge_delegate', input: { target: 'coder', task } };
      const model = await modelIn(box, ({ result }) => (result ? { text: 'Fixed.' } : call));
      const bridged = setUp(name, model, box);
      const git = repoIn(box, { 'sum.mjs': SUM });
      const mine = SUM.replace('old', 'mine');
      plant(box.project, { 'sum.mjs': mine, 'sum.test.mjs': TEST });
      const command = [process.execPath, 'sum.test.mjs'];
      const check = () => spawnSync(command[0], command.slice(1), { cwd: box.project }).status;
      writeConfig(box, { mcp: { answers: 'brief' }, tiers: { coder: applying(box, { verify: { command } }) } });

      expect(await bridged(['init', '--install', name])).toMatchObject({
        code: 0,
        stdout: expect.stringContaining('Added bridged'),
      });
      expect([(await bridged(['ps'])).code, check()]).toEqual([6, 1]);
      expect(await run(box, model)).toBe('Fixed.\n');

      expect(readFileSync(join(box.project, 'sum.mjs'), 'utf8')).toBe(mine.replace('a - b', 'a + b'));
      expect([check(), git('diff', '--cached'), git('rev-list', '--count', 'HEAD')]).toEqual([0, '', '1']);
      const [first, second, ...more] = model.requests.filter(({ isWork }) => isWork);
      expect(more).toEqual([]);
      expect(first.body.model).not.toContain('scripted');
      // The tool's schema was offered, and the server's instructions too, with no search for them.
      for (const words of ['unprotect', 'For parallel jobs']) expect(first.raw.includes(words), words).toBe(true);
      const { text } = second.result;
      const diff = text.slice(text.search(/^(diff --git|--- a\/)/m));
      expect(text).toMatch(/^done \S+ \(coder, \d+ s\)\. .* passed\. Applied\.\nsum now adds\.\n/);
      expect(diff).toMatch(/^-.*a - b;\n\+.*a \+ b;\n\s*$/m);
      expect(text.length - RESULT.length - diff.length).toBeLessThanOrEqual(400);
      console.log(
        `${name} on ${first.body.model} received ${text.length} characters, ${diff.length} of them the diff:\n${text}`,
      );
      // The daemon outlives the lead that started it.
      expect((await bridged.json(['status'])).usage).toMatchObject([{ tier: 'coder', tasks: 1 }]);
    });
  });
}

suiteNeeding(notInstalled(CLAUDE), "Claude Code's own list of servers", () => {
  test('`init --install` upgrades its entry, and keeps what the user added', async () => {
    const box = sandbox();
    const model = await modelIn(box, () => ({ text: '' }));
    const bridged = setUp('claude', model, box);
    repoIn(box);
    writeConfig(box, {});
    const add = ['mcp', 'add', 'bridged', '--env', 'MINE=1', '--', 'bridged', 'mcp'];
    await runToEnd(box, CLAUDE, add, leadEnvironment(box, model));
    const install = async () => (await bridged(['init', '--install', 'claude'])).stdout;
    expect(await install()).toContain('Upgraded');
    const { projects } = JSON.parse(readFileSync(join(box.home, '.claude.json'), 'utf8'));
    const entry = projects[box.project].mcpServers.bridged;
    expect(entry).toMatchObject({ env: { MINE: '1' }, timeout: 3_900_000, alwaysLoad: true });
    expect(entry.args.slice(-3)).toEqual(['mcp', '--wait', '3600']);
    expect(await install()).toContain('left as it is');
  });
});
