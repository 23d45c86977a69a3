// Values for a config that is written line by line, with comments.
import { stringify } from 'yaml';

export const scalar = (value: string): string =>
  stringify(value, {
    lineWidth: 0,
    blockQuote: false,
    doubleQuotedAsJSON: true,
    defaultStringType: /^[\w:/.@-]+$/.test(value) ? 'PLAIN' : 'QUOTE_DOUBLE',
  }).trim();

export const list = (words: string[]): string => `[${words.map(scalar).join(', ')}]`;
