import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import { stringify } from 'yaml';
import { stopAllWorkers } from './bridge.ts';
import { restClient } from './client.ts';
import { OWNER_TOKEN, ROOT } from './sandbox.ts';

export const FROM_SOURCE = [process.execPath, join(ROOT, 'scripts/start.mjs')];

/** The command that tests run: the build, where the global set-up has made one, or else the source. */
export const BRIDGED = inject('dist') ? [process.execPath, join(inject('dist'), 'bridged.js')] : FROM_SOURCE;

export function writeConfig(box, settings) {
  writeFileSync(join(box.project, 'bridged.yaml'), stringify({ ...box.baseConfig, ...settings }));
}

/** Runs the command line as a process of its own, in the sandbox's project folder. */
export function runBridged(box, args, { env = {}, command = BRIDGED, cwd = box.project } = {}) {
  const child = spawn(command[0], [...command.slice(1), ...args], { cwd, env: { ...box.env, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].on('data', (data) => {
      output[name] += data;
    });
  }
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
  const kill = (signal) => {
    child.kill(signal);
    return ended;
  };
  box.onCleanup(() => kill('SIGKILL'));
  return { child, output, ended, kill };
}

export async function serve(box, { args = [], ...options } = {}) {
  const run = runBridged(box, ['serve', ...args], options);
  const url = await new Promise((resolve, reject) => {
    run.child.stdout.on('data', () => {
      const found = /^listening on (\S+)\n/m.exec(run.output.stdout);
      if (found) resolve(found[1]);
    });
    run.ended.then(({ stderr }) => reject(new Error(stderr)));
  });
  const api = restClient(() => url, OWNER_TOKEN);
  box.onCleanup(async () => {
    if (run.child.exitCode === null && run.child.signalCode === null) await stopAllWorkers(api);
    await run.kill('SIGTERM');
  });
  return { ...api, ...run, url };
}

/** Gives the way to run a command to its end. A daemon that one leaves running is stopped with the test. */
export function commandLine(box, common = {}) {
  const run = (args, { input = '', ...options } = {}) => {
    const { child, ended } = runBridged(box, args, { ...common, ...options, env: { ...common.env, ...options.env } });
    child.stdin.end(input);
    return ended;
  };
  box.onCleanup(() => {
    const [file, ...args] = common.command ?? BRIDGED;
    return new Promise((resolve) =>
      execFile(file, [...args, 'down'], { cwd: box.project, env: { ...box.env, ...common.env } }, resolve),
    );
  });
  return Object.assign(run, {
    json: async (args, options) => JSON.parse((await run([...args, '--json'], options)).stdout),
  });
}
