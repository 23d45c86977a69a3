import picomatch from 'picomatch';

/** As in .gitignore, a glob with no slash inside it matches at any depth, and a folder's name matches all that is in it. */
export function matcherOf(globs: string[], options?: { anywhere?: true; nocase?: true }): (path: string) => boolean {
  const spelt = globs.map((glob) => glob.trim().replace(/\/(?=[,}]|$)/g, '')).filter(Boolean);
  const whole = spelt.map((glob) =>
    options?.anywhere || !glob.includes('/') ? `**/${glob}` : glob.replace(/^\.?\//, ''),
  );
  // On macOS, the composed and the decomposed spelling of an accent name the same file.
  const matches = picomatch(
    whole.flatMap((glob) => [glob, `${glob}/**`]).map((glob) => glob.normalize()),
    { dot: true, nocase: options?.nocase, nonegate: true },
  );
  return (path) => matches(path.normalize());
}
