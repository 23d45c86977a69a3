import { execFile } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import which from 'which';
import { loadConfigFile } from '../../src/adapters/config/file.ts';
import { configJsonSchema } from '../../src/adapters/config/json-schema.ts';
import { shellQuote } from '../../src/adapters/shell.ts';
import { EXIT } from '../../src/cli/output.ts';
import { createProgram } from '../../src/cli/program.ts';
import { PATHS } from '../../src/handlers/rest/paths.ts';
import { endpointIn } from '../support/endpoint.ts';
import { suiteNeeding, without } from '../support/needs.ts';
import { commandLine, FROM_SOURCE } from '../support/process.ts';
import { repoIn } from '../support/repo.ts';
import { ROOT, sandbox } from '../support/sandbox.ts';
import {
  badCommands,
  badConfigs,
  badLinks,
  commandsIn,
  messagesOf,
  PAGES,
  read,
  shellLinesOf,
  unknownMessages,
} from './manual.ts';

describe.each(PAGES)('%s', (page) => {
  test('its configs are read', () => expect(badConfigs(read(page))).toEqual([]));
  test('its commands are accepted', () => expect(badCommands(read(page))).toEqual([]));
  test('its links resolve', () => expect(badLinks(read(page), page)).toEqual([]));
});

test('the example config is read', () => {
  expect(Object.keys(loadConfigFile(join(ROOT, 'bridged.example.yaml')).config.tiers)).toEqual([
    'coder',
    'reader',
    'remote',
  ]);
});

test('each heading of the troubleshooting page is a message in the source', () => {
  const messages = messagesOf(read('docs/troubleshooting.md'));
  expect(messages).not.toEqual([]);
  expect(unknownMessages(messages)).toEqual([]);
});

test('a wrong config, command, link or message is found', () => {
  const fenced = (language, body) => `\`\`\`${language}\n${body}\n\`\`\`\n`;
  expect(badConfigs(fenced('yaml', 'teirs: {}'))).toEqual([expect.stringContaining('Did you mean tiers?')]);
  const shell = 'id=$(A=b bridged send "a | b" \\\n --sesion x) && bridged logs > out # bridged stats';
  expect(badCommands(`${fenced('sh', shell)}Run \`bridged logs\` or \`bridged halt\`.`)).toEqual(
    ['--sesion', "argument 'task'", 'halt'].map((word) => expect.stringContaining(word)),
  );
  expect(badLinks('[a](cli.md#output) [b](cli.md#input) [c](gone.md) [d](#gone)', 'docs/api.md')).toEqual([
    'cli.md#input',
    'gone.md',
    '#gone',
  ]);
  expect(unknownMessages(['Port … on … is in use.', 'Port … is taken.'])).toEqual(['Port … is taken.']);
});

describe('nothing is left out', () => {
  const missingFrom = (text, wanted) => wanted.filter((words) => !text.includes(words));

  test('the README lists every page', () => {
    expect(
      missingFrom(
        read('README.md'),
        PAGES.slice(1).map((page) => `](${page}) |`),
      ),
    ).toEqual([]);
  });

  test('the keys in the tables are those of the config', () => {
    const keysOf = ({ properties }) =>
      Object.entries(properties).flatMap(([key, inner]) =>
        inner.properties ? keysOf(inner).map((rest) => `${key}.${rest}`) : key,
      );
    const schema = configJsonSchema();
    const keys = [...keysOf(schema), ...keysOf(schema.properties.tiers.additionalProperties)].filter(
      (key) => key !== 'tiers',
    );
    const listed = [...read('docs/configuration.md').matchAll(/^\| `([\w.]+)` \|/gm)].map(([, key]) => key);
    expect(listed.sort()).toEqual(keys.sort());
  });

  test('every route is listed', () => {
    const routes = Object.values(PATHS).map((route) => `\`${route.replace(/:\w+/, '{id}')}\``);
    expect(missingFrom(read('docs/api.md'), routes)).toEqual([]);
  });

  test('every command, flag and exit code is listed', () => {
    const words = createProgram({}).commands.flatMap((command) => [
      `| \`${command.name()}`,
      ...command.options.filter(({ hidden }) => !hidden).map(({ long }) => `\`${long}`),
    ]);
    expect(missingFrom(read('docs/cli.md'), [...words, ...Object.values(EXIT).map((code) => `| ${code} |`)])).toEqual(
      [],
    );
  });
});

suiteNeeding(without('git') ?? without('curl'), 'the commands are run', () => {
  /** A project with an empty home, where a page's model server is a scripted one and `claude` only prints a version. */
  async function newUser() {
    const box = sandbox();
    repoIn(box, { 'README.md': 'one\ntwo\n' });
    const { url } = await endpointIn(box, { models: ['some-coder'] });
    const PATH = join(box.dir, 'bin');
    mkdirSync(PATH);
    for (const name of ['git', 'curl']) symlinkSync(which.sync(name), join(PATH, name));
    const scripts = { bridged: `exec ${FROM_SOURCE.map(shellQuote).join(' ')} "$@"`, claude: 'echo 1.2.3' };
    for (const [name, line] of Object.entries(scripts))
      writeFileSync(join(PATH, name), `#!/bin/sh\n${line}\n`, { mode: 0o755 });
    const env = { ...box.env, PATH, LITELLM_MASTER_KEY: 'dummy-gateway-token' };
    async function run(lines, more) {
      const script = lines.join('\n').replace(/https?:\/\/[^\s"'/]+/g, url);
      const running = promisify(execFile)('/bin/sh', ['-exc', script], { cwd: box.project, env: { ...env, ...more } });
      running.child.stdin.end();
      return (await running).stdout;
    }
    return { run, url, bridged: commandLine(box, { env }) };
  }

  const commandsOf = (text) => shellLinesOf(text).filter((line) => commandsIn(line).length > 0);
  const RECIPES = read('docs/recipes.md').split(/^## /m).slice(1);

  test.each([
    ['README.md', /^hello\n.*\/ui#\w+\n.*Added bridged to Claude Code/ms],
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
