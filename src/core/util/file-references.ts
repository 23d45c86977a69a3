// Reads a place in a file as editors, compilers, code hosts and other agents write it.

export interface PathAndLines {
  path: string;
  lines?: string;
}

const DASH = String.raw`(?:[-\u2010-\u2015\u2212]|\.\.)`;

/** The path is the first group of each, and the lines the second. Columns are dropped. */
const SUFFIXES = [
  // a.txt:10, a.txt:L10-L20, a.txt:10..20, a.txt:10-, a.txt:3,7-9, a.txt:10:5 and grep's a.txt:10:
  new RegExp(String.raw`^(.+?):(L?\d+(?:(?:${DASH}|, ?)L?\d*)*)(?::\d+)?:?$`, 'is'),
  // a.txt#L10, a.txt#L10-20 and a.txt#L10C3-L20C8
  /^(.+)#(L?\d+(?:C\d+)?(?:-(?:L?\d+(?:C\d+)?)?)?)$/is,
  // tsc's a.txt(10,5)
  /^(.+)\((\d+),\d+\):?$/s,
  // a.txt (lines 10-20)
  /^(.+) \(lines? (\d[\d, -]*)\)$/s,
];

function withLinesApart(text: string): PathAndLines {
  const [, path, lines] = SUFFIXES.map((suffix) => suffix.exec(text)).find(Boolean) ?? [];
  if (!path || !lines) return { path: text };
  return { path, lines: lines.replace(/C\d+|L/gi, '').replace(new RegExp(DASH, 'g'), '-') };
}

function asPath(text: string, home: string | undefined): string {
  if (home && text.startsWith('~/')) return home + text.slice(1);
  if (!text.startsWith('file:///')) return text;
  try {
    return decodeURIComponent(text.slice('file://'.length));
  } catch {
    return text;
  }
}

/**
 * Returns the first reading whose file exists, so that a file which really has such a name wins. If none does, an `@`
 * stays, since it may begin the name of a file that is yet to be made.
 */
export function readReference(text: string, exists: (path: string) => boolean, home?: string): PathAndLines {
  const unquoted = text.trim().replace(/^(["'`])(.+)\1$/s, '$2');
  const readingsOf = (one: string): [PathAndLines, PathAndLines] => {
    const { path, lines } = withLinesApart(one);
    return [{ path: asPath(one, home) }, { path: asPath(path, home), lines }];
  };
  const [whole, likeliest] = readingsOf(unquoted);
  const readings = [{ path: text }, whole, likeliest, ...readingsOf(unquoted.replace(/^@(?=.)/, ''))];
  return readings.find(({ path }) => exists(path)) ?? likeliest;
}
