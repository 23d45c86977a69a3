export const truncate = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, most).replace(/[\ud800-\udbff]$/, '')}…` : text;

export const withoutWhitespace = (text: string): string => text.replace(/\s+/g, '');

const NAMES_SHOWN = 5;

export const someOf = (names: string[]): string =>
  names.slice(0, NAMES_SHOWN).join(', ') +
  (names.length > NAMES_SHOWN ? `, and ${names.length - NAMES_SHOWN} more` : '');

/** Joins the sentences that are there. */
export const sentences = (...all: (string | false | undefined)[]): string | undefined =>
  all.filter(Boolean).join(' ') || undefined;

/** Cents from ten cents up, and two digits that count below that. */
export const dollars = (usd: number): string =>
  `$${usd.toLocaleString('en', usd >= 0.1 ? { minimumFractionDigits: 2, maximumFractionDigits: 2 } : { maximumSignificantDigits: 2 })}`;

/** Joins the lines that are there. */
export const lines = (...all: (string | false | undefined)[]): string => all.filter(Boolean).join('\n');

export const fenced = (name: string, text: string): string => `--- begin ${name} ---\n${text}\n--- end ${name} ---`;
