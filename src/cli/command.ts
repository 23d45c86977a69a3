import { Command, InvalidArgumentError, Option } from 'commander';
import { UNIT_MS } from '../core/config/fields.ts';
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

const AMOUNT =
  /(\d+(?:\.\d+)?|\.\d+) ?(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)(?![a-z]) ?/g;

/** Takes a number of seconds, or a duration such as `90s`, `5 min` or `1h30m`. */
export function parseSeconds(given: string): number {
  const text = given
    .trim()
    .toLowerCase()
    .replace(/^[\d.]+$/, '$&s');
  if (text === '' || text.replace(AMOUNT, '') !== '')
    throw new InvalidArgumentError('Give a number of seconds, or a duration such as 90s, 15m or 1h30m.');
  const parts = [...text.matchAll(AMOUNT)].map(
    ([, amount, unit = '']) => Number(amount) * Number(UNIT_MS[unit] ?? UNIT_MS[unit.charAt(0)]),
  );
  return parts.reduce((sum, ms) => sum + ms) / 1000;
}

export const tierOption = (): Option => new Option('--tier <tier>', 'in place of the first argument');
