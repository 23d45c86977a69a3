export const truncate = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, most).replace(/[\ud800-\udbff]$/, '')}…` : text;

export const withoutWhitespace = (text: string): string => text.replace(/\s+/g, '');
