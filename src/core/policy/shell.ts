// Reads a shell line in two ways: strictly, to allow it, and loosely, to deny it.

import {
  type Command,
  type CommandArgument,
  forEachChild,
  type PipelineNode,
  parse,
  type Redirection,
  type SyntaxNode,
  type WordPart,
} from 'unbash';

/** Linux passes no longer line to a shell. */
const MAX_CHARS = 128 * 1024;
const MAX_DEPTH = 64;
const MAX_HERE_DOCUMENTS = 1000;

/** The parser reads the line again for each level of nesting and each here-document, which could take seconds. */
function isTooMuch(line: string): boolean {
  if (line.length > MAX_CHARS || line.split('<<').length > MAX_HERE_DOCUMENTS) return true;
  let depth = 0;
  for (const [bracket] of line.matchAll(/[(){}]/g)) {
    depth = '({'.includes(bracket) ? depth + 1 : Math.max(0, depth - 1);
    if (depth > MAX_DEPTH) return true;
  }
  return false;
}

export interface PlainCommand {
  argv: string[];
  /** The shell may replace one of its words with the names of files. */
  hasGlob: boolean;
}

/** A pipeline, and what it follows. A newline counts as ";". */
export interface Link {
  after: ';' | '&&' | '||';
  commands: PlainCommand[];
}

/** Agents also run zsh and dash, so text is plain only where no shell could see more in it than this parser does. */
const PLAIN_BARE = /^(?:[\w@%+=:,./~\P{ASCII}-]|\\[^\n])*$/u;
const PLAIN_QUOTED = /^(?:[^$`\\]|\\[^\n])*\$?$/;
const HOME_FOLDER = /(^|[=:'"])~/;

function notPlain(): never {
  throw new Error('not plain');
}

function isPlainPart(part: WordPart): boolean {
  if (part.type === 'Literal') return PLAIN_BARE.test(part.text) && !HOME_FOLDER.test(part.text);
  if (part.type === 'DoubleQuoted')
    return part.parts.every(({ type }) => type === 'Literal') && PLAIN_QUOTED.test(part.text.slice(1, -1));
  return part.type === 'SingleQuoted' || (part.type === 'Glob' && part.kind === 'star');
}

/** An assignment stays a word, so it runs unasked only where an entry of `allow_commands` spells it out. */
function plainWord(word: CommandArgument): string {
  if (word.type === 'Assignment') {
    if (word.index || word.value.type !== 'Word') notPlain();
    return `${word.name}${word.append ? '+=' : '='}${plainWord(word.value)}`;
  }
  const parts = word.parts ?? [{ ...word, type: 'Literal', text: word.text, value: word.value }];
  return parts.every(isPlainPart) ? word.value : notPlain();
}

/** zsh replaces `=name` with that program's path. */
const isGlob = (word: CommandArgument): boolean =>
  word.type === 'Word' && (word.text.startsWith('=') || Boolean(word.parts?.some(({ type }) => type === 'Glob')));

function isHarmless(redirect: Redirection, line: string): boolean {
  const text = line.slice(redirect.pos, redirect.end);
  // dash reads "&>" as the end of a command, and would run the rest of the line apart from it.
  if (/^&> ?\/dev\/null$/.test(text)) return /^[ \t\n]*$/.test(line.slice(redirect.end));
  return /^([12]?>&[12]|([12]?>>?|<) ?\/dev\/null)$/.test(text);
}

function plainCommand(command: PipelineNode, line: string): PlainCommand {
  if (command.type !== 'Command' || !command.name || !command.redirects.every((one) => isHarmless(one, line)))
    notPlain();
  const words = [...command.prefix.filter((one) => one.type === 'Assignment'), command.name, ...command.args];
  return { argv: words.map(plainWord), hasGlob: words.some(isGlob) };
}

function plainPipeline(node: PipelineNode, line: string): PlainCommand[] {
  if (node.type !== 'Pipeline') return [plainCommand(node, line)];
  if (node.operators.includes('|&') || node.prefixes.some(({ type }) => type !== 'Time')) notPlain();
  const commands = node.commands.map((command) => plainCommand(command, line));
  (commands[0] ?? notPlain()).argv.unshift(
    ...node.prefixes.flatMap(({ pos, end }) => line.slice(pos, end).split(/ +/)),
  );
  return commands;
}

/** The pipelines of a line that holds nothing but plain commands in chains and pipes. Any other line has none. */
export function plainChain(line: string): Link[] | undefined {
  if (isTooMuch(line) || line.includes('\0')) return undefined;
  try {
    const { commands, errors } = parse(line);
    if (errors?.length || commands.length === 0) return undefined;
    return commands.flatMap(({ command, background }): Link[] => {
      if (background) notPlain();
      if (command.type !== 'AndOr') return [{ after: ';', commands: plainPipeline(command, line) }];
      return command.commands.map((node, at) => ({
        after: command.operators[at - 1] ?? ';',
        commands: plainPipeline(node, line),
      }));
    });
  } catch {
    return undefined;
  }
}

/** All that can be seen in a line, wherever it stands. Expansions stay as they are written. */
export interface Contents {
  commands: string[][];
  words: Set<string>;
  /** False if some of the line could not be parsed. */
  isWhole: boolean;
}

const SHELLS = /^(a|ba|da|k|z)?sh$/;
/** Programs that run some of their arguments as a command. */
const WRAPPERS = new Set(
  'env command builtin exec xargs timeout time nice ionice nohup setsid stdbuf sudo doas find flock watch npx busybox'.split(
    ' ',
  ),
);
/** How many words of one wrapper are tried as the start of its command. */
const MAX_WRAPPER_WORDS = 64;
const MAX_NESTED_CHARS = 4 * MAX_CHARS;

export const programOf = (word = ''): string => word.slice(word.lastIndexOf('/') + 1);

/** The strings that a command would have a shell run. */
function scriptsOf([name, ...args]: string[], { redirects }: Command): string[] {
  const program = programOf(name);
  if (program === 'eval') return [args.join(' ')];
  if (program === 'env' && args[0] === '-S') return [args.slice(1).join(' ')];
  if (!SHELLS.test(program)) return [];
  const flag = args.findIndex((word) => /^-[a-z]+$/.test(word) && word.includes('c'));
  if (flag >= 0)
    return args
      .filter((word, at) => at > flag && !/^[-+]/.test(word) && !/^[-+]\w*o$/i.test(args[at - 1] ?? ''))
      .slice(0, 1);
  return redirects.flatMap((one) =>
    one.type === 'HereDoc' ? one.body.text : one.type === 'HereString' ? (one.target?.value ?? []) : [],
  );
}

export function contentsOf(line: string): Contents {
  const contents: Contents = { commands: [], words: new Set(), isWhole: true };
  const scripts = new Set([line]);

  function visit(node: SyntaxNode): void {
    if (node.type === 'Script' && node.errors?.length) contents.isWhole = false;
    if (node.type === 'Word') contents.words.add(node.value);
    if (node.type === 'Command' && node.name) {
      const argv = [node.name, ...node.args].map((word) => (word.type === 'Word' ? word.value : word.text));
      const onlyLooksUp = argv[0] === 'command' && /^-[vV]$/.test(argv[1] ?? '');
      const starts = WRAPPERS.has(programOf(argv[0])) && !onlyLooksUp ? Math.min(argv.length, MAX_WRAPPER_WORDS) : 1;
      for (let start = 0; start < starts; start++) {
        const command = argv.slice(start);
        contents.commands.push(command);
        for (const script of scriptsOf(command, node)) scripts.add(script);
      }
    }
    forEachChild(node, visit);
  }

  let room = MAX_NESTED_CHARS;
  for (const script of scripts) {
    room -= script.length;
    if (room < 0 || isTooMuch(script)) return { ...contents, isWhole: false };
    try {
      visit(parse(script));
    } catch {
      contents.isWhole = false;
    }
  }
  return contents;
}
