import { Command, InvalidArgumentError, Option } from 'commander';
import { DURATION, toMilliseconds } from '../core/util/durations.ts';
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

export function parseSeconds(given: string): number {
  const text = given.trim().toLowerCase();
  if (!DURATION.test(text))
    throw new InvalidArgumentError('Give a number of seconds, or a duration such as 90s, 15m or 1h30m.');
  return toMilliseconds(text) / 1000;
}

export const tierOption = (): Option => new Option('--tier <tier>', 'in place of the first argument');
