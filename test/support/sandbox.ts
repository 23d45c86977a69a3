import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { onTestFinished } from 'vitest';
import { identify, isAlive } from '../../src/adapters/processes.ts';

export const ROOT = resolve(import.meta.dirname, '../..');
export const OWNER_TOKEN = 'owner-token-for-tests';

export const isRunning = (pid) => isAlive(identify(pid));

/** A throwaway project, HOME, state folder and tmux server, with an environment built from nothing. */
export function sandbox() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'br-')));
  const [project, home, state, journalFile] = ['project', 'home', 'state', 'journal'].map((name) => join(dir, name));
  for (const folder of [project, home]) mkdirSync(folder);
  const env = { PATH: process.env.PATH, HOME: home, LANG: 'C.UTF-8', TMUX_TMPDIR: dir, BRIDGED_TOKEN: OWNER_TOKEN };
  const tmuxSocket = join(dir, 'tmux');
  const tmuxIn = (extra, ...args) =>
    execFileSync('tmux', ['-u', '-S', tmuxSocket, ...args], {
      env: { ...env, ...extra },
      encoding: 'utf8',
      stdio: 'pipe',
    }).trimEnd();
  const cleanups = [];
  onTestFinished(async () => {
    for (const cleanup of cleanups.reverse()) await cleanup();
    if (existsSync(tmuxSocket)) spawnSync('tmux', ['-S', tmuxSocket, 'kill-server']);
    rmSync(dir, { recursive: true, force: true, maxRetries: 10 });
  });

  const box = {
    dir,
    project,
    home,
    state,
    env,
    tmuxSocket,
    tmuxIn,
    tmux: (...args) => tmuxIn({}, ...args),
    panes() {
      const { stdout } = spawnSync('tmux', ['-S', tmuxSocket, 'list-panes', '-a', '-F', '#{pane_id}'], {
        encoding: 'utf8',
      });
      return (stdout ?? '').split('\n').filter(Boolean);
    },
    onCleanup: (cleanup) => cleanups.push(cleanup),
    baseConfig: { state_dir: state, server: { port: 0 }, tmux: { socket: tmuxSocket } },
    /** A tier that runs the scripted worker. */
    scripted: (host, more = {}) => ({
      agent: 'custom',
      host,
      base_url: 'none',
      command: [process.execPath, join(ROOT, 'test/support/worker.mjs'), host === 'headless' ? 'acp' : 'terminal'],
      ...more,
      env: { JOURNAL: journalFile, ...more.env },
    }),
    journalFile,
    /** What the scripted workers have noted, of one kind. */
    journal(kind) {
      const lines = existsSync(journalFile) ? readFileSync(journalFile, 'utf8').split('\n').slice(0, -1) : [];
      return lines
        .map((line) => JSON.parse(line))
        .filter((entry) => kind in entry)
        .map((entry) => entry[kind]);
    },
    /** A tier whose scripted worker looks like Claude Code, and leaves its hooks for the test to play. */
    standIn(host, env) {
      const tier = box.scripted(host, { agent: 'claude', base_url: 'http://127.0.0.1:9', env });
      return { ...tier, command: tier.command.with(2, 'claude') };
    },
    showClaudeStatus(status) {
      const sessions = join(box.journal('env').at(-1).CLAUDE_CONFIG_DIR, 'sessions');
      mkdirSync(sessions, { recursive: true });
      writeFileSync(join(sessions, '1.json'), JSON.stringify({ status }));
    },
  };
  return box;
}
