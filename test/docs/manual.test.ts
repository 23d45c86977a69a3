import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadConfigFile } from '../../src/adapters/config/file.ts';
import { configJsonSchema } from '../../src/adapters/config/json-schema.ts';
import { EXIT } from '../../src/cli/output.ts';
import { createProgram } from '../../src/cli/program.ts';
import { PATHS } from '../../src/handlers/rest/paths.ts';
import { ROOT } from '../support/sandbox.ts';
import { badCommands, badConfigs, badLinks, messagesOf, PAGES, read, unknownMessages } from './manual.ts';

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
