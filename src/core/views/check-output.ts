// Shortens a failed command's output. Each line gets a rank, and the lines of lowest rank are kept, in their order.

export const CUT = '[… cut …]';

/** Lines that report a failure. Each kind is counted apart, so a long list of names cannot crowd out the first details. */
const FAILURES = [
  /^\s*not ok\b(?!.*# (?:TODO|SKIP))/, // TAP
  /^\s*FAIL\b/, // vitest, jest, go
  /^\s*[×✕✖✗✘] |^\(fail\) /, // vitest, jest, node:test, bun
  /^\s*● (?!Console$)/, // jest
  /^_+ (?!_ ).+ _+$/, // pytest
  /^E {3}/,
  /^(?:FAILED|ERROR) \S+(?:::|\.py)/,
  /^\s*--- FAIL: /, // go
  /^(?:panic|fatal error): |^\S+\.go:\d+:\d+: /,
  /^test .+ FAILED$/, // cargo
  /^---- .+ stdout ----$|^thread '.+ panicked at /,
  /^error(?:\[E\d+\])?: /,
  /\berror TS\d+: /, // tsc
  /^ {2}\d+\) \S/, // mocha
];
const PASS =
  /^\s*(?:ok\b|[✓✔√] |PASS\b|\(pass\) |--- (?:PASS|SKIP): |# Subtest: |=== RUN |test .+ \.\.\. (?:ok|ignored)$|\S+::.+ (?:PASSED|SKIPPED|XFAIL)\b)/;
/** Near a failure, these give the values and the place. */
const DETAIL =
  /^\s*(?:[-+>] |[-+][^-+]|(?:expected|received|actual|left|right|want(?:ed)?|found|got|error|location)\b|\w*(?:Error|Exception)\b|assert|❯ |--> |\S+\.(?:go|py):\d+:)/i;
/** All that there is to go by in an unknown tool's output. */
const SUSPECT = /error|fail|fatal|exception|panic|\bERR\b/i;

/** Patterns see only this much of a line, which bounds their time. */
const MATCHED_CHARS = 300;
const LINES_BEFORE = 6;
const LINES_AFTER = 80;
const RANK = { detail: 1, context: 6, suspect: 30, filler: 100, nextFailure: 4 };

interface Line {
  number: number;
  text: string;
  rank: number;
}

function shortened(text: string, most: number): string {
  if (text.length <= most) return text;
  const start = text.slice(0, Math.floor(most * 0.7)).replace(/[\ud800-\udbff]$/, '');
  const end = text.slice(text.length - Math.floor(most * 0.25)).replace(/^[\udc00-\udfff]/, '');
  return `${start}…${end}`;
}

/** The lines of lowest rank that fit, with a mark for each gap. */
function best(lines: Line[], lineCount: number, mostChars: number): Line[] {
  const kept = new Map<number, Line>();
  const isGap = (number: number): number => Number(number >= 0 && number < lineCount && !kept.has(number));
  let size = CUT.length;
  for (const line of lines.sort((a, b) => a.rank - b.rank)) {
    const added = line.text.length + 1 + (isGap(line.number - 1) + isGap(line.number + 1) - 1) * (CUT.length + 1);
    if (kept.has(line.number) || size + added > mostChars) continue;
    kept.set(line.number, line);
    size += added;
  }
  return [...kept.values()];
}

/** Takes an output line by line, in bounded memory. */
export function failureKeeper(mostChars: number): { add(line: string): void; text(): string } {
  const width = Math.floor(mostChars / 5);
  const seen = FAILURES.map(() => 0);
  let [ranked, recent]: [Line[], Line[]] = [[], []];
  let [count, chars, suspects] = [0, 0, 0];
  let failure: Line | undefined;

  function rankNear(line: Line, { number, rank }: Line): void {
    const distance = Math.abs(line.number - number);
    const isDetail = DETAIL.test(line.text.slice(0, MATCHED_CHARS));
    const steps = line.number < number ? distance * 4 : distance;
    ranked.push({ ...line, rank: rank + (isDetail ? RANK.detail + steps / 10 : RANK.context + steps) });
  }

  return {
    add(whole) {
      const line = { number: count++, text: shortened(whole, width), rank: RANK.filler };
      const start = whole.slice(0, MATCHED_CHARS);
      if (whole === CUT) return;
      if (PASS.test(start)) {
        failure = undefined;
        return;
      }
      const kind = FAILURES.findIndex((pattern) => pattern.test(start));
      if (kind >= 0) {
        failure = { ...line, rank: (seen[kind] as number)++ * RANK.nextFailure };
        ranked.push(failure);
        for (const one of recent.slice(-LINES_BEFORE))
          if (line.number - one.number <= LINES_BEFORE) rankNear(one, failure);
      } else if (failure && line.number - failure.number <= LINES_AFTER) rankNear(line, failure);
      if (kind < 0 && SUSPECT.test(start)) ranked.push({ ...line, rank: RANK.suspect + suspects++ * RANK.nextFailure });
      if (chars < mostChars * 0.3) ranked.push({ ...line, rank: RANK.filler + line.number * 7 });
      chars += line.text.length + 1;
      recent.push(line);
      if (recent.length > mostChars / 2 + LINES_BEFORE) recent = recent.slice(recent.length >> 1);
      if (ranked.length > mostChars * 4) ranked = best(ranked, Number.POSITIVE_INFINITY, mostChars * 2);
    },
    text() {
      // The last lines hold the totals.
      const last = recent.map((line, at) => ({ ...line, rank: 2 + (recent.length - at) * 3 }));
      const kept = best([...ranked, ...last], count, mostChars).sort((a, b) => a.number - b.number);
      const texts = kept.flatMap(({ number, text }, at) =>
        number === (kept[at - 1]?.number ?? -1) + 1 ? [text] : [CUT, text],
      );
      if (kept.at(-1)?.number !== count - 1) texts.push(CUT);
      return texts.join('\n').slice(0, mostChars);
    },
  };
}

/** Returns at most `mostChars` characters of `output`: the lines that tell of a failure, and those around them. */
export function failureExcerpt(output: string, mostChars: number): string {
  if (output.length <= mostChars) return output;
  const keeper = failureKeeper(Math.max(0, mostChars));
  for (const line of output.trimEnd().split(/\r\n?|\n/)) keeper.add(line);
  return keeper.text();
}
