/** Agents have a release most days, and count those in their minor or their patch number. */
const MUCH_NEWER = [1, 10, 100];

/** The version that a program printed for `--version`. */
export const versionIn = (output: string): string | undefined =>
  /(?<![\w.])v?(\d+\.\d+\.\d+[\w.+-]*)/.exec(output)?.[1];

/** How a version lies to the tested one, unless it is that or a little newer. */
export function distanceFrom(tested: string, version: string): 'older' | 'much newer' | undefined {
  const parts = version.split('.').map((part) => Number.parseInt(part, 10));
  const gaps = tested.split('.').map((part, at) => (parts[at] ?? 0) - Number(part));
  const at = gaps.findIndex((gap) => gap !== 0);
  const gap = gaps[at] ?? 0;
  if (gap < 0) return 'older';
  return gap >= (MUCH_NEWER[at] ?? 1) ? 'much newer' : undefined;
}
