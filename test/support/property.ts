const long = process.env.BRIDGED_LONG === '1';
const seed = Number(process.env.BRIDGED_SEED ?? 1);
if (!Number.isSafeInteger(seed)) throw new Error(`BRIDGED_SEED must be an integer, not "${process.env.BRIDGED_SEED}".`);

/** fast-check's parameters: the same few cases every time, unless BRIDGED_SEED=n asks for others or BRIDGED_LONG=1 for more. */
export const propertyRuns = (quick: number, thorough: number) => ({ seed, numRuns: long ? thorough : quick });

/** The time that vitest gives a property test. */
export const propertyTimeout = long ? 3_600_000 : 120_000;
