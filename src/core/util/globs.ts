import picomatch from 'picomatch';

const OPTIONS = { dot: true, nonegate: true };

/** As in .gitignore, a glob with no slash inside it matches at any depth, and a folder's name matches all that is in it. */
function expand(globs: string[], anywhere?: true): string[] {
  const spelt = globs.map((glob) => glob.trim().replace(/\/(?=[,}]|$)/g, '')).filter(Boolean);
  const whole = spelt.map((glob) => (anywhere || !glob.includes('/') ? `**/${glob}` : glob.replace(/^\.?\//, '')));
  // On macOS, the composed and the decomposed spelling of an accent name the same file.
  return whole.flatMap((glob) => [glob, `${glob}/**`]).map((glob) => glob.normalize());
}

export function matcherOf(globs: string[], options?: { anywhere?: true; nocase?: true }): (path: string) => boolean {
  const matches = picomatch(expand(globs, options?.anywhere), { ...OPTIONS, nocase: options?.nocase });
  return (path) => matches(path.normalize());
}

/** The same rule as regular expressions, for a script that holds no package. */
export const patternsOf = (globs: string[]): string[] =>
  expand(globs).map((glob) => picomatch.makeRe(glob, OPTIONS).source);
