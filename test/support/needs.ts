import { describe, test } from 'vitest';
import which from 'which';

/** A suite that needs a program. Without it the suite is skipped and says why, except in CI, where that is a failure. */
export function suiteNeeding(missing, name, body, { optional = false } = {}) {
  if (!missing) return describe(name, body);
  if (process.env.BRIDGED_REQUIRE_PROGRAMS && !optional) {
    return test(name, () => Promise.reject(new Error(`Required here: ${missing}`)));
  }
  process.stderr.write(`Skipping "${name}": ${missing}\n`);
  return describe.skip(`${name} (${missing})`, body);
}

export const without = (program) =>
  which.sync(program, { nothrow: true }) ? undefined : `${program} is not installed`;

export const noSandbox = without('bwrap');
export const noTmux = without('tmux');
