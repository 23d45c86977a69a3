import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { gitRunner } from '../../../src/adapters/git/command.ts';
import { sandbox } from '../../support/sandbox.ts';

/** Starts a git command that waits for the file `go`, and lets `pass` move the timers. */
async function waitingGit(pass) {
  const box = sandbox();
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  const settings = ['alias.wait=!until test -e go; do sleep 0.02; done; echo done'];
  const ended = gitRunner(box.env, 'git-test')(box.project, ['wait'], { settings }).catch((error) => error.message);
  while (vi.getTimerCount() === 0) await setImmediate();
  pass();
  vi.useRealTimers();
  writeFileSync(join(box.project, 'go'), '');
  return ended;
}

test("a git command's limit counts time awake, and not a sleep of the machine", async () => {
  // However long a sleep lasts, it fires only the timers that were set before it.
  expect(await waitingGit(() => vi.runOnlyPendingTimers())).toBe('done');
  expect(await waitingGit(() => vi.advanceTimersByTime(30 * 60_000))).toBe('git wait did not finish within 30 minutes');
});
