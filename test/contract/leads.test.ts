import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { suiteNeeding } from '../support/needs.ts';
import { commandLine, writeConfig } from '../support/process.ts';
import { sandbox } from '../support/sandbox.ts';
import { leadEnvironment } from './claude.ts';
import { runCodexLead } from './codex.ts';
import { runOpencodeLead } from './opencode.ts';
import { CLAUDE, CODEX, notInstalled, OPENCODE } from './programs.ts';
import { modelIn, runToEnd } from './real-agent.ts';

/** Each runs on the entry that `init` installed. The flags and keys stand for a person's yes to a tool call. */
const LEADS = {
  claude: {
    program: CLAUDE,
    run: (box, model) =>
      runToEnd(
        box,
        CLAUDE,
        ['-p', 'Have a worker do it.', '--allowedTools', 'mcp__bridged', '--permission-mode', 'dontAsk'],
        leadEnvironment(box, model),
      ),
  },
  codex: {
    program: CODEX,
    run(box, model) {
      const installed = readFileSync(join(box.home, '.codex/config.toml'), 'utf8');
      return runCodexLead(box, model, `${installed}default_tools_approval_mode = "approve"\n`);
    },
  },
  opencode: { program: OPENCODE, run: (box, model) => runOpencodeLead(box, model, undefined) },
};

for (const [name, { program, run }] of Object.entries(LEADS)) {
  suiteNeeding(notInstalled(program), `${name} as a lead`, () => {
    test('set up by `init --install`, it starts the daemon through `bridged mcp`, and gets a result', async () => {
      const box = sandbox();
      const call = { tool: 'mcp__bridged__bridge_delegate', input: { target: 'echo', task: `from ${name}` } };
      const model = await modelIn(box, ({ result }) =>
        result ? { text: `The worker said: ${/"result": ?"(.*?)"/.exec(result.text)?.[1] ?? result.text}` } : call,
      );
      const PATH = join(box.dir, 'bin');
      mkdirSync(PATH);
      symlinkSync(program, join(PATH, name));
      const bridged = commandLine(box, { env: { ...leadEnvironment(box, model), PATH, BRIDGED_TOKEN: '' } });
      writeConfig(box, { tiers: { echo: box.scripted('headless') } });

      expect(await bridged(['init', '--install'])).toMatchObject({
        code: 0,
        stdout: expect.stringContaining('Added bridged'),
      });
      expect((await bridged(['ps'])).code).toBe(6);
      expect(await run(box, model)).toBe(`The worker said: from ${name}\n`);
      // The daemon outlives the lead that started it.
      expect((await bridged.json(['status'])).usage).toMatchObject([{ tier: 'echo', tasks: 1 }]);
    });
  });
}
