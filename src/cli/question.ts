import { createInterface } from 'node:readline/promises';

/** Asks on standard error, so that the question stays out of a pipe. */
export async function ask(question: string): Promise<string> {
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  return (await lines.question(question).finally(() => lines.close())).trim();
}
