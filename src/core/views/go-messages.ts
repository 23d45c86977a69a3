// `go test -v` prints a test's messages as it runs, and may say only much later that the test failed.

const START = /^=== (?:RUN|CONT|NAME) +(\S*)/;
const END = /^\s*--- (PASS|SKIP|FAIL): (\S+)/;
/** A message, or one of its further lines. */
const MESSAGE = /^\s+\S+_test\.go:\d+:|^ {8}/;

const LINES_PER_TEST = 12;
/** Beyond this, the oldest tests are forgotten. */
const MOST_LINES = 10_000;

/**
 * Returns a function to call with each line. At `--- FAIL`, that returns the line that names the test and then its last
 * messages, newest first.
 */
export function goMessageCollector<Line>(): (line: Line, text: string) => Line[] {
  const held = new Map<string, Line[]>();
  let running: { name: string; line: Line } | undefined;
  let count = 0;

  function take(name: string): Line[] {
    const lines = held.get(name) ?? [];
    held.delete(name);
    count -= lines.length;
    return lines;
  }

  function hold(name: string, heading: Line, message: Line): void {
    const [, ...earlier] = take(name);
    // A slice of a string would hold on to the whole output.
    const lines = [structuredClone(heading), structuredClone(message), ...earlier].slice(0, LINES_PER_TEST);
    held.set(structuredClone(name), lines);
    count += lines.length;
    while (count > MOST_LINES) take(held.keys().next().value as string);
  }

  return (line, text) => {
    const [, verdict, ended] = END.exec(text) ?? [];
    if (ended) {
      running = undefined;
      const lines = take(ended);
      return verdict === 'FAIL' ? lines : [];
    }
    const name = START.exec(text)?.[1];
    if (name !== undefined) running = { name, line };
    else if (running && MESSAGE.test(text)) hold(running.name, running.line, line);
    return [];
  };
}
