import { setTimeout as sleep } from 'node:timers/promises';

export interface Times {
  p50: number;
  p99: number;
}

export function percentiles(samples: number[]): Times {
  const sorted = samples.toSorted((a, b) => a - b);
  const at = (share: number): number => sorted[Math.floor(sorted.length * share)] ?? Number.NaN;
  return { p50: at(0.5), p99: at(0.99) };
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** Takes the contenders in turn, after as many rounds again to warm up. A rest keeps one's aftermath out of the next's time. */
export async function interleave<Name extends string>(
  rounds: number,
  contenders: Record<Name, () => Promise<unknown>>,
  restMs = 5,
): Promise<Record<Name, Times>> {
  const all = Object.entries<() => Promise<unknown>>(contenders).map(([name, run]) => ({
    name,
    run,
    ms: [] as number[],
  }));
  for (let round = -rounds; round < rounds; round++) {
    for (const { run, ms } of all) {
      const took = await timed(run);
      if (round < 0) continue;
      ms.push(took);
      await sleep(restMs);
    }
  }
  return Object.fromEntries(all.map(({ name, ms }) => [name, percentiles(ms)])) as Record<Name, Times>;
}

/** Keeps so many calls under way until `isOver`, and gives the time of each. */
export async function saturate(
  width: number,
  call: (lane: number) => Promise<unknown>,
  isOver: () => boolean,
): Promise<number[]> {
  const times: number[] = [];
  const lanes = Array.from({ length: width }, async (_, lane) => {
    while (!isOver()) times.push(await timed(() => call(lane)));
  });
  await Promise.all(lanes);
  return times;
}

export function after(ms: number): () => boolean {
  const end = performance.now() + ms;
  return () => performance.now() >= end;
}

export const asTimes = ({ p50, p99 }: Times): string => `p50 ${p50.toFixed(2)} ms, p99 ${p99.toFixed(2)} ms`;
export const asMiB = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;
export const asRatio = (a: number, b: number): string => `${(a / b).toFixed(2)}x`;

export const show = (what: string, ...figures: string[]): void =>
  console.log(`  ${what.padEnd(44)}${figures.join('; ')}`);
