import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import which from 'which';
import { shellQuote } from '../../src/adapters/shell.ts';
import { chatModelIn, replying } from '../support/chat-model.ts';
import { endpointIn } from '../support/endpoint.ts';
import { suiteNeeding, without } from '../support/needs.ts';
import { BRIDGED, commandLine } from '../support/process.ts';
import { repoIn } from '../support/repo.ts';
import { sandbox } from '../support/sandbox.ts';
import { commandsIn, read, shellLinesOf } from './manual.ts';

suiteNeeding(without('git') ?? without('curl'), 'the commands are run', () => {
  /** A project with an empty home, where a page's model server is a scripted one and `claude` only prints a version. */
  async function newUser(startModel = (box) => endpointIn(box, { models: ['some-coder'] })) {
    const box = sandbox();
    repoIn(box, { 'README.md': 'one\ntwo\n' });
    const { url } = await startModel(box);
    const PATH = join(box.dir, 'bin');
    mkdirSync(PATH);
    for (const name of ['git', 'curl']) symlinkSync(which.sync(name), join(PATH, name));
    const scripts = { bridged: `exec ${BRIDGED.map(shellQuote).join(' ')} "$@"`, claude: 'echo 1.2.3' };
    for (const [name, line] of Object.entries(scripts))
      writeFileSync(join(PATH, name), `#!/bin/sh\n${line}\n`, { mode: 0o755 });
    const env = { ...box.env, PATH, LITELLM_MASTER_KEY: 'dummy-gateway-token', OPENROUTER_API_KEY: 'dummy-key' };
    async function run(lines, more) {
      const script = lines.join('\n').replace(/https?:\/\/[^\s"'/]+/g, url);
      const running = promisify(execFile)('/bin/sh', ['-exc', script], { cwd: box.project, env: { ...env, ...more } });
      running.child.stdin.end();
      return (await running).stdout;
    }
    return { box, run, url, bridged: commandLine(box, { env }) };
  }

  const commandsOf = (text) => shellLinesOf(text).filter((line) => commandsIn(line).length > 0);
  const RECIPES = read('docs/recipes.md').split(/^## /m).slice(1);

  test('README.md', async () => {
    function* work() {
      yield { tool: 'edit_file', input: { path: 'README.md', old: 'mine', new: 'mine, fixed' } };
      yield replying('hello');
    }
    const { box, run, bridged } = await newUser((box) => chatModelIn(box, work));
    const file = join(box.project, 'README.md');
    writeFileSync(file, 'mine\n');
    const [init, delegate, ...rest] = commandsOf(read('README.md'));
    // This model server lists no models.
    expect(await run([init.replace('init', 'init --model some-coder'), delegate])).toMatch(/^hello\n/m);
    expect(readFileSync(file, 'utf8')).toBe('mine, fixed\n');
    const [{ task_id }] = (await bridged.json(['history'])).tasks;
    expect(await run(rest.map((line) => line.replace('ID', task_id.slice(0, 8))))).toMatch(
      /^-mine\n\+mine, fixed\n.*\/ui#\w+\n.*Added bridged to Claude Code/ms,
    );
    expect(readFileSync(file, 'utf8')).toBe('mine\n');
  });

  test.each([
    ['docs/getting-started.md', /^hello\n.*\/ui#\w+\n.*Added bridged.*Stopped the daemon/ms],
    ['docs/configuration.md', /^Tier "default" runs the builtin agent.*^listening on/ms],
  ])('%s', async (page, printed) => {
    expect(await (await newUser()).run(commandsOf(read(page)))).toMatch(printed);
  });

  test.each(RECIPES.map((text) => [text.split('\n')[0], text]))('the recipe for %s', async (_, text) => {
    expect(await (await newUser()).run(commandsOf(text))).toMatch(/^ok +coder: model/m);
  });

  test('docs/cli.md', async () => {
    const { run, url, bridged } = await newUser();
    await bridged(['init', '--base-url', url]);
    expect(await run(shellLinesOf(read('docs/cli.md')))).toMatch(
      /^helper\nhello\n.*phase +done\n.*"result":"hello".*Stopped helper/s,
    );
  });

  test('docs/api.md', async () => {
    const { run, url, bridged } = await newUser();
    const daemon = await bridged.json(['serve', '--detach', '--port', '0', '--base-url', url, '--model', 'some-coder']);
    const printed = await run(shellLinesOf(read('docs/api.md')), { BRIDGED_URL: daemon.url });
    expect(JSON.parse(printed)).toMatchObject({ outcome: 'replied', result: 'hello' });
  });
});
