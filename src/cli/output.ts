import { styleText } from 'node:util';
import { visible } from '../format.ts';

export const EXIT = { ok: 0, error: 1, failed: 2, cancelled: 3, needsInput: 4, running: 5, noDaemon: 6 } as const;

export const EXIT_HELP = `
Exit codes:
  0  it worked          2  the task failed          4  the task has a question
  1  an error           3  the task was cancelled   5  the task is still going
  6  no daemon was found, or it could not be reached`;

export interface JsonFlag {
  json?: boolean;
}

type Stream = NodeJS.WriteStream;

const isLive = (stream: Stream): boolean => stream.isTTY && process.env.TERM !== 'dumb';

export const paint = (style: Parameters<typeof styleText>[0], text: string, stream: Stream = process.stdout): string =>
  isLive(stream) && !process.env.NO_COLOR ? styleText(style, text, { validateStream: false }) : text;

export const oneLine = (text: string): string => visible(text.replace(/\s+/g, ' '));

export const print = (text: string): void => void process.stdout.write(`${visible(text)}\n`);

/** Writes to standard error, so that messages for people stay out of a pipe. */
export const remark = (text: string, style: Parameters<typeof styleText>[0] = 'dim'): void =>
  void process.stderr.write(`${paint(style, visible(text), process.stderr)}\n`);

/** Keeps a file's name on one line. */
export const pathLine = (path: string): string => (/[\r\n\t]/.test(path) ? JSON.stringify(path) : path);

/** Lists the files of a conflict. Its message names only the first few. */
export function remarkPaths(paths: string[] = []): void {
  for (const path of paths) remark(`  ${pathLine(path)}`, 'red');
}

/** JSON has the escape that `visible` uses, so the value stays the same. */
export const printJson = (value: unknown): void => print(JSON.stringify(value));

/** Escapes control characters for a terminal, but not for a pipe. */
export function printResult(text: string): void {
  process.stdout.write((process.stdout.isTTY ? visible(text) : text) + (text.endsWith('\n') ? '' : '\n'));
}

export function printTable(columns: string[], rows: string[][]): void {
  const cells = [columns.map((name) => name.toUpperCase()), ...rows].map((row) =>
    row.map((cell) => visible(cell.replace(/[\r\n\t]/g, ' '))),
  );
  const widths = columns.map((_, at) => Math.max(...cells.map((row) => row[at]?.length ?? 0)));
  const [head = '', ...lines] = cells.map((row) =>
    row
      .map((cell, at) => cell.padEnd(widths[at] ?? 0))
      .join('  ')
      .trimEnd(),
  );
  process.stdout.write(`${[paint('dim', head), ...lines].join('\n')}\n`);
}

/** Keeps one terminal line up to date, and returns a function that removes it. Does nothing without a terminal. */
export function liveLine(text: () => string): (() => void) | undefined {
  const { stderr } = process;
  if (!isLive(stderr)) return undefined;
  const draw = (line: string): void => void stderr.write(`\r${line}\x1b[K`);
  const timer = setInterval(
    () => draw(paint('dim', oneLine(text()).slice(0, (stderr.columns || 80) - 1), stderr)),
    100,
  );
  return () => {
    clearInterval(timer);
    draw('');
  };
}
