const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

const NUMBER = String.raw`(\d{1,9}(?:\.\d+)?|\.\d+)`;
const UNIT = '(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)';

/** A number of seconds, or amounts with their units, such as `90s`, `5 min` or `1h30m`. */
export const DURATION = new RegExp(`^(?:${NUMBER} ?|(?:${NUMBER} ?${UNIT} ?)+)$`);

/** `duration` must match `DURATION`. */
export const toMilliseconds = (duration: string): number =>
  [...duration.matchAll(new RegExp(`${NUMBER} ?${UNIT}?`, 'g'))]
    .map(([, amount, unit = 's']) => Number(amount) * Number(UNIT_MS[unit] ?? UNIT_MS[unit.charAt(0)]))
    .reduce((sum, ms) => sum + ms);
