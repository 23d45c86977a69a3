// How a tmux command is written, so that its arguments stay text and the user's config cannot change what it does.

export type Command = [name: string, ...args: string[]];

/** Any hook would do, and nobody sets this one. */
const SPARE_HOOK = 'after-lock-server';
const SPARE_SLOT = `${SPARE_HOOK}[999]`;

/** A `command-alias` replaces only an exact name, and tmux takes any prefix that is unambiguous. */
const unaliased = (name: string): string => (name.startsWith('-') ? name : name.slice(0, -1));

/** tmux expands `#` formats in names, and runs `#(…)` as a command. */
export const literal = (name: string): string => name.replaceAll('#', '##');

/** For tmux's command line, where an argument that ends in `;` would end the command. */
export const argvOf = (commands: Command[]): string[] =>
  commands
    .flatMap(([name, ...args]) => [';', unaliased(name), ...args.map((arg) => arg.replace(/;$/, '\\;'))])
    .slice(1);

const octal = (character: string): string => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`;
const quote = (arg: string): string => `"${arg.replace(/["\\$~]|[^ -\uffff]/g, octal)}"`;

/** For an argument that tmux parses as commands. */
export const scriptOf = (commands: Command[]): string =>
  commands.map(([name, ...args]) => [unaliased(name), ...args.map(quote)].join(' ')).join(' ; ');

/** The commands of a hook set off no other hooks, so these run as one. */
export const withoutHooks = (commands: Command[]): Command[] => [
  ['set-hook', '-g', SPARE_SLOT, scriptOf(commands)],
  ['set-hook', '-R', SPARE_HOOK],
  ['set-hook', '-gu', SPARE_SLOT],
];
