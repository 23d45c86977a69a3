export const pause = (clock: { after(ms: number, fire: () => void): unknown }, ms: number): Promise<void> =>
  new Promise((resolve) => clock.after(ms, resolve));
