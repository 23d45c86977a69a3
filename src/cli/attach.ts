import { spawnSync } from 'node:child_process';
import { hostname } from 'node:os';
import type { Command } from 'commander';
import { shellQuote } from '../adapters/shell.ts';
import { command } from './command.ts';
import { connect } from './connection.ts';
import { type JsonFlag, print, printJson } from './output.ts';

/** The command that attaches this terminal to the focused pane. None is needed inside herdr. */
function attachArgv(host: string, socket: string, pane: string): string[] | undefined {
  const { TMUX, HERDR_ENV, HERDR_SOCKET_PATH } = process.env;
  if (host === 'herdr')
    return HERDR_ENV && HERDR_SOCKET_PATH === socket ? undefined : ['env', `HERDR_SOCKET_PATH=${socket}`, 'herdr'];
  if (TMUX?.startsWith(`${socket},`)) return ['tmux', 'switch-client', '-t', pane];
  return ['env', '-u', 'TMUX', 'tmux', '-S', socket, 'attach-session', '-t', pane];
}

export const attachCommand = (): Command =>
  command('attach', "jump to a worker's tab")
    .argument('[session]', 'the worker', 'default')
    .action(async (session: string, { json }: JsonFlag) => {
      const focused = await connect().client.focus({ session });
      if (json) return printJson(focused);
      const [file, ...args] = attachArgv(focused.host, focused.socket, focused.pane_id) ?? [];
      if (!file) return;
      if (process.stdin.isTTY && focused.machine === hostname())
        process.exitCode = spawnSync(file, args, { stdio: 'inherit' }).status ?? 1;
      else print(`In a terminal on ${focused.machine}, run: ${[file, ...args].map(shellQuote).join(' ')}`);
    });
