import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TmuxServer } from '../../../core/model/records/worker.ts';
import type { Environment } from '../../../core/policy/guard.ts';
import { BridgeError, messageOf } from '../../../core/util/errors.ts';
import { afterAwake } from '../../awake-timer.ts';
import { isAlive } from '../../processes.ts';
import { argvOf, type Command } from './commands.ts';

const DEADLINE_MS = 5000;
/** A new server first loads the user's config, with its plugins. */
const START_DEADLINE_MS = 30_000;
const REBIND_POLL_MS = 10;
const REBIND_POLLS = 200;
const NO_SOCKET = /error connecting to .*\(No such file/;

export interface Tmux {
  /** Runs the commands in one step, and returns what they print. */
  run(...commands: Command[]): Promise<string>;
  /** Starts a server, and runs the commands on it. */
  start(...commands: Command[]): Promise<string>;
  /** Notes the server that holds the workers, so that it can be reached if its socket is removed. */
  remember(server: TmuxServer | undefined): void;
}

const makeFolderOf = (socket: string): Promise<unknown> => mkdir(dirname(socket), { recursive: true, mode: 0o700 });

/** On SIGUSR1, a tmux server makes its socket again. */
async function rebind(server: TmuxServer): Promise<void> {
  await makeFolderOf(server.socket);
  process.kill(server.process.pid, 'SIGUSR1');
  for (let polls = 0; polls < REBIND_POLLS && !existsSync(server.socket); polls++) await sleep(REBIND_POLL_MS);
}

/** If this client starts the tmux server, the server passes `env` to every pane that the user opens later. */
export function tmuxClient(socket: string | undefined, env: () => Environment, giveUp: AbortSignal): Tmux {
  let known: TmuxServer | undefined;
  let rebinding: Promise<void> | undefined;
  // A pid with no start time may have been reused, and the signal would end a stranger.
  const liveServer = (): TmuxServer | undefined =>
    known?.process.started && isAlive(known.process) ? known : undefined;

  const call = (commands: Command[], ms: number, advice = ''): Promise<string> =>
    new Promise((resolve, reject) => {
      const fail = (cause: string): void =>
        reject(new BridgeError('host_unavailable', `tmux ${commands[0]?.[0]} failed: ${cause}`));
      const argv = ['-u', ...(socket ? ['-S', socket] : []), ...argvOf(commands)];
      const child = execFile('tmux', argv, { env: env(), cwd: '/', signal: giveUp }, (error, stdout, stderr) => {
        cancel();
        if (error) fail(stderr.trim() || messageOf(error));
        else resolve(stdout);
      });
      const cancel = afterAwake(ms, () => {
        fail(`no answer within ${ms / 1000} s${advice}`);
        child.kill('SIGKILL');
        // A server that hangs holds the other ends of these.
        for (const stream of [child.stdout, child.stderr]) stream?.destroy();
      });
    });

  return {
    async run(...commands) {
      try {
        return await call(commands, DEADLINE_MS);
      } catch (error) {
        const server = liveServer();
        if (!server || !NO_SOCKET.test(messageOf(error))) throw error;
        rebinding ??= rebind(server).finally(() => {
          rebinding = undefined;
        });
        await rebinding;
        return call(commands, DEADLINE_MS);
      }
    },
    async start(...commands) {
      if (socket) await makeFolderOf(socket);
      const advice = '. Look in your tmux config for a run-shell or a plugin that hangs.';
      return call([['start-server'], ...commands], START_DEADLINE_MS, advice);
    },
    remember(server) {
      if (server && isAlive(server.process)) known = server;
    },
  };
}
