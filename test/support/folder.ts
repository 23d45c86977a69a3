// A daemon over a real repository, whose tier delegates from the working tree and applies.
import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { startBridge } from './bridge.ts';
import { repoIn } from './repo.ts';
import { isRunning, sandbox } from './sandbox.ts';
import { script } from './texts.ts';

export const sh = (text) => ['sh', '-c', text];

/** A task that writes these files, takes any more steps, and replies. */
export const writing = (files, ...more) => script(['write', files], ...more, ['reply', 'done']);

/** A task that runs a shell script, takes any more steps, and replies. */
export const running = (text, ...more) => script(['sh', text], ...more, ['reply', 'done']);

export const applying = (box, tier = {}) =>
  box.scripted('headless', { isolation: 'worktree', base: 'working', apply: true, ...tier });

/** Every file, link and folder outside .git, with its mode and its bytes. */
export function contentsOf(folder, prefix = '') {
  const entries = readdirSync(Buffer.from(join(folder, prefix), 'latin1'), 'latin1').flatMap((name) => {
    const path = join(prefix, name);
    const file = Buffer.from(join(folder, path), 'latin1');
    const found = lstatSync(file);
    if (name === '.git') return [];
    if (found.isDirectory()) return [[path, 'folder'], ...Object.entries(contentsOf(folder, path))];
    return [
      [
        path,
        found.isSymbolicLink()
          ? `-> ${readlinkSync(file)}`
          : `${(found.mode & 0o777).toString(8)} ${readFileSync(file, 'latin1')}`,
      ],
    ];
  });
  return Object.fromEntries(entries);
}

export async function startInRepo({ tier = {}, files, settings = {}, box = sandbox(), ...options } = {}) {
  const git = repoIn(box, files);
  const bridge = await startBridge(
    { ...settings, tiers: { t: applying(box, tier), ...settings.tiers } },
    { box, ...options },
  );
  const act = (action) => (task, body) => bridge.post(`/tasks/${task.task_id}/${action}`, body);
  return {
    box,
    git,
    bridge,
    read: (name) => readFileSync(join(box.project, name), 'utf8'),
    write(files) {
      for (const [name, text] of Object.entries(files)) {
        mkdirSync(dirname(join(box.project, name)), { recursive: true });
        writeFileSync(join(box.project, name), text);
      }
    },
    contents: () => contentsOf(box.project),
    delegate: (task, more) => bridge.delegate('t', task, more),
    apply: act('apply'),
    undo: act('undo'),
    discard: act('discard'),
    diff: async (task) => (await bridge.get(`/tasks/${task.task_id}/diff`)).body.diff,
    holding: (count = 1) =>
      expect.poll(() => box.journal('step').filter((step) => step === 'hold')).toHaveLength(count),
    release() {
      for (const pid of box.journal('started').filter(isRunning)) process.kill(pid, 'SIGUSR2');
    },
    idle: () => expect.poll(async () => (await bridge.get('/workers')).body.sessions).toEqual([]),
  };
}

export const LINES = '1\n2\n3\n4\n5\n6\n7\n8\n9\n';
/** A shell command that replaces one whole line. */
export const edit = (from, to, file = 'a.txt') => `sed -i.bak 's/^${from}$/${to}/' ${file}; rm ${file}.bak`;
