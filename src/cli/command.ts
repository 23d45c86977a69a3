import { Command, InvalidArgumentError } from 'commander';
import { EXIT_HELP } from './output.ts';

export const command = (name: string, description: string): Command =>
  new Command(name)
    .description(description)
    .option('--json', 'print JSON, for programs')
    .addHelpText('after', EXIT_HELP);

export function parseNumber(text: string): number {
  if (!/^-?\d+(\.\d+)?$/.test(text)) throw new InvalidArgumentError('Give a number.');
  return Number(text);
}
