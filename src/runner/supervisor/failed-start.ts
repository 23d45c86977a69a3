// A start often fails because the agent is not a version that bridged knows, so the failure names both versions.

import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { withRun } from '../../core/model/worker.ts';
import type { Launch } from '../../core/ports/run.ts';
import type { Box } from '../../core/ports/sandbox.ts';
import { KEYS } from '../../core/state/keys.ts';
import { changeRun } from '../../core/state/registry.ts';
import { readerOf } from '../../core/state/transaction.ts';
import { versionIn } from '../../core/util/versions.ts';
import type { RunnerDeps } from '../deps.ts';
import { removeFolder } from '../remove-folder.ts';

const VERSION_MS = 15_000;
/** Early enough for the version to be known when a start that hangs is given up. */
const SLOW_START_MS = 30_000;

/** Runs with an empty HOME, and in a sandbox if the worker has one, since that may have written to the program. */
async function askVersion(deps: RunnerDeps, { command, clearance, run }: Launch): Promise<string | undefined> {
  const home = await mkdtemp(join(tmpdir(), 'bridged-version-'));
  try {
    const env = { PATH: clearance.env.PATH ?? '', HOME: home };
    const box: Box = { cwd: home, mounts: [{ path: home, access: 'write' }], programs: command };
    const plain = [...command, '--version'];
    const argv = run.sandbox ? await deps.sandbox.wrap(box, plain, env) : plain;
    const mark = `version-${run.id}`;
    const { passed, output } = await deps.commands.run({
      argv,
      cwd: home,
      env,
      ms: VERSION_MS,
      mark,
      signal: deps.stopped,
    });
    return passed ? versionIn(output) : undefined;
  } finally {
    await removeFolder(home);
  }
}

/** Returns the launch, changed so that a run which exits or hangs before it is ready has its `versions` noted first. */
export function notingVersions(deps: RunnerDeps, launch: Launch, tested: string | undefined): Launch {
  if (!tested) return launch;
  const { core, stopped } = deps;
  const { worker, run, command } = launch;

  async function noteVersions(): Promise<void> {
    const now = (await readerOf(core).get(KEYS.worker(worker.name)))?.run;
    if (now?.id !== run.id || now.ready) return;
    const version = await askVersion(deps, launch);
    if (version === tested) return;
    const found = version ? `is version ${version}` : 'tells no version';
    const versions = `${basename(command[0] ?? '')} ${found}, and bridged is tested with ${tested}.`;
    await changeRun(core, worker.name, run.id, (pair) => withRun(pair, { versions }));
  }

  let noted: Promise<void> | undefined;
  const cancel = core.clock.after(SLOW_START_MS, noteOnce);
  stopped.addEventListener('abort', cancel);

  function noteOnce(): Promise<void> {
    cancel();
    stopped.removeEventListener('abort', cancel);
    noted ??= noteVersions().catch((err) =>
      core.log.warn({ session: worker.name, err }, 'could not ask for a version'),
    );
    return noted;
  }

  return {
    ...launch,
    report(signal) {
      if (signal.kind === 'exited') void noteOnce().then(() => launch.report(signal));
      else launch.report(signal);
    },
  };
}
