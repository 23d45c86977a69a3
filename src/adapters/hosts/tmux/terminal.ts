import { statSync } from 'node:fs';
import which from 'which';
import type { Environment } from '../../../core/policy/guard.ts';
import { BridgeError, messageOf } from '../../../core/util/errors.ts';
import { createLocks } from '../../../core/util/locks.ts';
import { identify } from '../../processes.ts';
import { launcherName } from '../launcher.ts';
import type { Pane, PaneRequest, Terminal } from '../terminal/terminal.ts';
import { tmuxClient } from './client.ts';
import { type Command, literal, withoutHooks } from './commands.ts';
import { keysPaste, paste, textPaste } from './paste.ts';

const NO_SERVER = /no server running|error connecting to .*\((No such file|Connection refused)|server exited/;
const NO_PANE = /can't find pane|no current target/;
/** The user's config made the session as the server started, or the session closed with its last window. */
const SESSION_CHANGED = /duplicate session|can't find session/;
/** tmux 3.3 prints a tab in a format as an underscore. */
const SEPARATOR = '|:|';

/** These run after the commands that set them off, so only an empty hook of the session's own can stop them. */
const LATE_HOOKS = ['session-created', 'window-linked'];

const formatOf = (...fields: string[]): string => fields.map((field) => `#{${field}}${SEPARATOR}`).join('');

/** Leaves out what the user's hooks print. */
const rowsOf = (output: string): string[][] =>
  output
    .split('\n')
    .filter((line) => line.includes(SEPARATOR))
    .map((line) => line.split(SEPARATOR));

const ignoring = (cause: RegExp) => (error: unknown) => (cause.test(messageOf(error)) ? '' : Promise.reject(error));

/** Opens a window in the session with that id, or else in a new session with that name. */
function windowCommands({ launch, argv, label }: PaneRequest, name: string, session: string | undefined): Command[] {
  const draft = `bridged-${launch.run.id}`;
  const create: Command = session
    ? ['new-window', '-t', `${session}:`]
    : ['new-session', '-s', literal(name), '-x', '200', '-y', '50'];
  const made = formatOf('pane_id', 'window_id', 'pane_pid', 'pid', 'socket_path');
  const window = `${session ?? `=${name}`}:=${draft}`;
  const muted = session ? [] : LATE_HOOKS;
  return [
    [...create, '-d', '-P', '-F', made, '-n', draft, '--', ...argv],
    ...muted.map((hook): Command => ['set-hook', '-t', window, hook, '']),
    // The pane stays when its program ends, so that a failed start can be quoted.
    ['set-option', '-p', '-t', window, 'remain-on-exit', 'on'],
    ['set-option', '-t', window, 'destroy-unattached', 'off'],
    ['rename-window', '-t', window, '--', literal(label)],
  ];
}

function socketStampOf({ server }: Pane): string | undefined {
  const found = server && statSync(server.socket, { throwIfNoEntry: false });
  return found && `${found.ino} ${found.ctimeMs}`;
}

export function tmuxTerminal(socket: string | undefined, env: () => Environment, giveUp: AbortSignal): Terminal {
  const tmux = tmuxClient(socket, env, giveUp);
  const locks = createLocks();
  let version: string | undefined;
  /** The socket as it was when a pane was last found. Asking again before each prompt would take a third of a round trip. */
  const foundAt = new WeakMap<Pane, string | undefined>();

  /** Returns nothing if no server is running. */
  async function listPanes(...fields: string[]): Promise<string[][] | undefined> {
    try {
      return rowsOf(await tmux.run(['list-panes', '-a', '-F', formatOf(...fields)]).catch(ignoring(NO_PANE)));
    } catch (error) {
      if (!NO_SERVER.test(messageOf(error))) throw error;
      return undefined;
    }
  }

  async function openWindow(request: PaneRequest): Promise<Pane> {
    // tmux rewrites these in a session's name, after which it could not be found again.
    const name = request.workspace.replace(/[.:\\$\p{Cc}]/gu, '_');
    const panes = await listPanes('session_id', 'session_name');
    const commands = windowCommands(request, name, panes?.find(([, other]) => other === name)?.[0]);
    const said = await (panes
      ? tmux.run(...withoutHooks(commands))
      : tmux.start(...withoutHooks([['set-option', '-s', 'exit-unattached', 'off'], ...commands])));
    const [paneId, tabId, pid, serverPid, socketPath = ''] = rowsOf(said)[0] ?? [];
    if (!paneId) throw new BridgeError('host_unavailable', `tmux opened no window. ${said}`.trim());
    const server = { process: identify(Number(serverPid)), socket: socketPath };
    tmux.remember(server);
    return { paneId, tabId, process: identify(Number(pid)), server };
  }

  return {
    term: 'screen-256color',

    async probe() {
      if (!(await which('tmux', { path: env().PATH ?? '', nothrow: true }))) {
        return { available: false, reason: 'tmux is not on PATH. Install it, for example with `apt install tmux`.' };
      }
      version ??= (await tmux.run(['-V'])).replace('tmux', '').trim();
      if (/^[12]\./.test(version))
        return { available: false, reason: `tmux ${version} is too old. Install 3.0 or later.` };
      return { available: true, version };
    },

    async survey() {
      const panes =
        (await listPanes('pane_id', 'window_id', 'session_id', 'pane_current_command', 'session_name')) ?? [];
      const sessions = new Map(panes.map(([, , id = '', , label = '']) => [id, { id, label }]));
      const agents = panes
        .filter(([, , , command = '']) => /^(claude|codex|opencode)(\.exe)?$/.test(command))
        .map(([pane_id = '', tab_id = '', workspace_id = '', agent]) => ({ pane_id, tab_id, workspace_id, agent }));
      return { workspaces: [...sessions.values()], agents };
    },

    open: (request) =>
      locks('open', () =>
        openWindow(request).catch((error) =>
          SESSION_CHANGED.test(messageOf(error)) ? openWindow(request) : Promise.reject(error),
        ),
      ),

    adopt: ({ server }) => tmux.remember(server),

    async veto(pane) {
      const stamp = socketStampOf(pane);
      if (stamp && foundAt.get(pane) === stamp) return undefined;
      const panes = await listPanes('pane_id', 'pane_pid');
      if (!panes?.some(([id, pid]) => id === pane.paneId && Number(pid) === pane.process.pid))
        return { reason: "tmux no longer has the worker's pane. Its socket may have been replaced.", isLost: true };
      foundAt.set(pane, stamp);
    },

    async focus({ paneId }) {
      const at = ['-t', paneId];
      const said = await tmux.run(
        ['select-window', ...at],
        ['select-pane', ...at],
        ['display-message', '-p', formatOf('socket_path')],
      );
      return rowsOf(said)[0]?.[0] ?? '';
    },

    read: (pane, format) => tmux.run(['capture-pane', format ? '-ep' : '-p', '-S', '-20', '-t', pane.paneId]),

    press: (pane, keys) => paste(tmux, pane, [keysPaste(keys)]),

    submit: (pane, line, keys) =>
      paste(tmux, pane, [...(keys.length ? [keysPaste(keys)] : []), textPaste(line), keysPaste(['enter'])]).catch(
        (error) => {
          foundAt.delete(pane);
          throw error;
        },
      ),

    async close({ id, place }) {
      tmux.remember(place?.server);
      // Found by the command that started it: a pane id means another pane once the server has restarted.
      for (const [paneId = '', command] of (await listPanes('pane_id', 'pane_start_command')) ?? []) {
        if (!command?.includes(launcherName(id))) continue;
        await tmux.run(['kill-pane', '-t', paneId]).catch(ignoring(NO_PANE)).catch(ignoring(NO_SERVER));
      }
    },
  };
}
