// Shortens a failed command's output. Each line gets a rank, and the lines of lowest rank are kept, in their order.

import { goMessageCollector } from './go-messages.ts';

export const CUT = '[… cut …]';

/** Lines that report a failure. Each kind is counted apart, so a long list of names cannot crowd out the first details. */
const FAILURES = [
  /^\s*not ok\b(?!.*# (?:TODO|SKIP))/, // TAP
  /^\s*FAIL\b/, // vitest, jest, go
  /^\s*[×✕✖✗✘] |^\(fail\) /, // vitest, jest, node:test, bun
  /^\s*● (?!Console$)/, // jest
  /^ {2}\d+\) \S/, // mocha
  /^_+ (?!_ ).+ _+$/, // pytest
  /^E {3}/,
  /^(?:FAILED|ERROR) \S+(?:::|\.py)/,
  /^\s*--- FAIL: /, // go
  /^\s+\w+_test\.go:\d+: .*\b(?:want|expected)\b/,
  /^(?:panic|fatal error): |^\S+\.go:\d+:\d+: /,
  /^test .+ FAILED$|^test result: FAILED/, // cargo
  /^---- .+ stdout ----$/,
  /^thread '.+ panicked at /,
  /^error(?:\[E\d+\])?: /,
  /\berror TS\d+: /, // tsc
];
const ANY_FAILURE = new RegExp(FAILURES.map(({ source }) => source).join('|'));
/** Lines that name a test without saying that it failed. */
const PASS =
  /^\s*(?:ok\b|[✓✔√] |PASS\b|\(pass\) |--- (?:PASS|SKIP): |# Subtest: |=== RUN |test .+ \.\.\. (?:ok|ignored)$|[^\s:]+::.+ (?:PASSED|SKIPPED|XFAIL)\b)/;
/** Near a failure, these give the values. */
const VALUE =
  /^\s*(?:[-+>] (?![-/])|[-+][^-+ ]|(?:expected|received|actual|left|right|want(?:ed)?|found|got)\b|assert)/i;
/** These give the cause and the place, but passing tests log such lines too. */
const CAUSE = /^\s*(?:\w*(?:Error|Exception)\b|location: |❯ |--> |\S+\.(?:go|py):\d+:)/;
/** All that there is to go by in an unknown tool's output. */
const SUSPECT = /error|fail|fatal|exception|panic|\bERR\b/i;

/** Patterns see only this much of a line, which bounds their time. */
const MATCHED_CHARS = 300;
const LINES_BEFORE = 20;
const LINES_AFTER = 80;
/** Later failures of a kind are passed over, which bounds the memory. */
const MOST_OF_A_KIND = 50;
/** The best rank of each sort of line. A failure's own line has 0. */
const RANK = { value: 1, cause: 1, end: 2, context: 6, suspect: 30, start: 100 };
/** What each earlier line of the same kind adds. */
const KIND_STEP = 4;

interface Line {
  number: number;
  text: string;
  isPass: boolean;
}

type Ranked = Line & { rank: number };

function truncateMiddle(text: string, most: number): string {
  if (text.length <= most) return text;
  const start = text.slice(0, Math.floor(most * 0.7)).replace(/[\ud800-\udbff]$/, '');
  const end = text.slice(text.length - Math.floor(most * 0.25)).replace(/^[\udc00-\udfff]/, '');
  return `${start}…${end}`;
}

function rankNear({ text }: Line, distance: number): number {
  const start = text.slice(0, MATCHED_CHARS);
  if (VALUE.test(start)) return RANK.value + distance / 4;
  return (CAUSE.test(start) ? RANK.cause : RANK.context) + distance;
}

/** Joins the lines of lowest rank that fit, with a mark for each gap. */
function joinBest(lines: Ranked[], lineCount: number, mostChars: number): string {
  const kept = new Map<number, string>();
  const isGap = (number: number): boolean => number >= 0 && number < lineCount && !kept.has(number);
  let size = CUT.length;
  for (const { number, text } of lines.sort((a, b) => a.rank - b.rank)) {
    const newGaps = Number(isGap(number - 1)) + Number(isGap(number + 1)) - 1;
    const added = text.length + 1 + newGaps * (CUT.length + 1);
    const isLoneBlank = newGaps > 0 && !text.trim();
    if (kept.has(number) || isLoneBlank || size + added > mostChars) continue;
    kept.set(number, text);
    size += added;
  }
  const texts = [...kept]
    .sort(([a], [b]) => a - b)
    .flatMap(([number, text]) => (isGap(number - 1) ? [CUT, text] : text));
  return [...texts, ...(isGap(lineCount - 1) ? [CUT] : [])].join('\n').slice(0, mostChars);
}

/** Takes an output piece by piece, in bounded memory. Each piece must end at the end of a line. */
export function failureCollector(mostChars: number): { add(lines: string): void; text(): string } {
  const ranked: Ranked[] = [];
  const guesses: Ranked[] = [];
  const counts = FAILURES.map(() => 0);
  const goMessagesAt = goMessageCollector<Line>();
  let recent: Line[] = [];
  let [lineCount, startChars, suspects, lastPass] = [0, 0, 0, -1];
  let failure: { number: number; rank: number } | undefined;

  // A slice of a string would hold on to the whole piece.
  const keep = (line: Line, rank: number, list = ranked): void =>
    void list.push({ ...line, text: structuredClone(line.text), rank });

  function keepFailure(line: Line, start: string, messages: Line[]): void {
    const kind = FAILURES.findIndex((pattern) => pattern.test(start));
    const earlier = (counts[kind] as number)++;
    if (earlier >= MOST_OF_A_KIND) return;
    failure = { number: line.number, rank: earlier * KIND_STEP };
    keep(line, failure.rank);
    for (const [at, message] of messages.entries()) keep(message, failure.rank + RANK.cause + at);
    for (const before of recent.slice(-LINES_BEFORE).reverse()) {
      if (before.isPass) break;
      keep(before, failure.rank + rankNear(before, (line.number - before.number) * 4));
    }
  }

  function addLine(whole: string): void {
    const number = lineCount++;
    if (whole === CUT) return;
    const start = whole.slice(0, MATCHED_CHARS);
    const line = { number, text: truncateMiddle(whole, mostChars / 5), isPass: PASS.test(start) };
    const messages = goMessagesAt(line, start);
    if (line.isPass) lastPass = number;
    else {
      // A passing test on the other stream may come between a failure and its values.
      if (failure && number - failure.number <= LINES_AFTER && (lastPass < failure.number || VALUE.test(start)))
        keep(line, failure.rank + rankNear(line, number - failure.number));
      if (ANY_FAILURE.test(start)) keepFailure(line, start, messages);
      else if (suspects < MOST_OF_A_KIND && SUSPECT.test(start))
        keep(line, RANK.suspect + suspects++ * KIND_STEP, guesses);
    }
    if (startChars < mostChars * 0.3) keep(line, RANK.start + number * 7, guesses);
    startChars += line.text.length + 1;
    if (recent.push(line) > 1000) recent = recent.slice(-500);
  }

  return {
    add(lines) {
      if (lines) for (const line of lines.replace(/\r?\n$/, '').split(/\r\n?|\n/)) addLine(line);
    },
    text() {
      // The last lines hold the totals, or show where the command hung.
      const last = recent.map((line, at) => ({ ...line, rank: RANK.end + (recent.length - at) * 3 }));
      // Once both passes and failures are recognised, the rest is what passing tests printed.
      const lines =
        failure && lastPass >= 0
          ? [...ranked, ...last.filter(({ number }) => number > lastPass)]
          : [...ranked, ...guesses, ...last];
      return joinBest(lines, lineCount, mostChars);
    },
  };
}

/** Returns at most `mostChars` characters of `output`: the lines that tell of a failure, and those around them. */
export function failureExcerpt(output: string, mostChars: number): string {
  if (output.length <= mostChars) return output;
  const keeper = failureCollector(Math.max(0, mostChars));
  keeper.add(output);
  return keeper.text();
}
