// Reads the manual, and finds what in a page the code does not bear out.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readConfig } from '../../src/adapters/config/yaml.ts';
import { createProgram } from '../../src/cli/program.ts';
import { ROOT } from '../support/sandbox.ts';

export const read = (path) => readFileSync(join(ROOT, path), 'utf8');

export const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

const FENCE = /^( *)```(\w*).*\n([\s\S]*?)^ *```$/gm;

export const blocksOf = (text, ...languages) =>
  [...text.matchAll(FENCE)].filter(([, , language]) => languages.includes(language)).map(([, , , body]) => body);

const proseOf = (text) => text.replace(FENCE, '');

export const shellLinesOf = (text) =>
  blocksOf(text, 'sh', 'bash')
    .flatMap((block) => block.replaceAll('\\\n', ' ').split('\n'))
    .filter((line) => /^\s*[^\s#]/.test(line));

/** The arguments of each `bridged` command in a line of shell. */
export function commandsIn(line) {
  const commands = [[]];
  for (const word of line.match(/#.*|\$\(|\d?[<>]+&?|[|;&()]|(?:"[^"]*"|'[^']*'|\$(?!\()|[^\s"'|;&()<>$])+/g) ?? []) {
    if (/^(#|\$\(|\d?[<>]|[|;&()])/.test(word)) commands.push([]);
    else commands.at(-1).push(word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2'));
  }
  return commands
    .map((words) => words.slice(words.findIndex((word) => !/^(\w+=.*|env|exec|npx|sudo)$/.test(word))))
    .filter(([program]) => program === 'bridged')
    .map(([, ...args]) => args);
}

/** The real parser's complaint, if it has one. No command is run. */
function complaintAbout(args) {
  const program = createProgram({});
  for (const command of [program, ...program.commands])
    command.exitOverride().configureOutput({ writeOut() {}, writeErr() {} });
  for (const command of program.commands) command.action(() => {});
  try {
    program.parse(args, { from: 'user' });
  } catch (error) {
    return error.exitCode === 0 ? undefined : error;
  }
}

export function badCommands(text) {
  const inBlocks = shellLinesOf(text).flatMap(commandsIn).map(complaintAbout);
  // A sentence may name a command without its arguments.
  const inProse = [...proseOf(text).matchAll(/`(bridged\s[^`]+)`/g)]
    .flatMap(([, line]) => commandsIn(line))
    .map(complaintAbout)
    .filter((error) => !/missingArgument/i.test(error?.code));
  return [...inBlocks, ...inProse].filter(Boolean).map(({ message }) => message);
}

export const badConfigs = (text) =>
  blocksOf(text, 'yaml', 'yml').flatMap((block, at) => {
    try {
      readConfig(block, `block ${at + 1}`);
      return [];
    } catch (error) {
      return error.message;
    }
  });

const anchorsOf = (text) =>
  [...proseOf(text).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

export const badLinks = (text, page) =>
  [...proseOf(text).matchAll(/\]\((?!\w+:)([^)\s]+)\)/g)]
    .map(([, link]) => link)
    .filter((link) => {
      const [file, anchor] = link.split('#');
      const path = file ? join(dirname(page), file) : page;
      return !existsSync(join(ROOT, path)) || (anchor !== undefined && !anchorsOf(read(path)).includes(anchor));
    });

export const messagesOf = (text) => [...text.matchAll(/^### (.*)/gm)].map(([, message]) => message);

/** A message must be part of one line of the source, where `…` stands for at least one `${value}`. */
export function unknownMessages(messages) {
  const source = readdirSync(join(ROOT, 'src'), { recursive: true })
    .filter((name) => /\.tsx?$/.test(name))
    .map((name) => read(join('src', name)).replace(/^\s*(\/\/|\/?\*).*/gm, ''))
    .join('\n');
  const literally = (part) => part.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
  return messages.filter((message) => !new RegExp(message.split('…').map(literally).join('\\$\\{.*\\}')).test(source));
}
