import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import which from 'which';
import type { Environment } from '../../core/policy/guard.ts';
import { BridgeError, messageOf } from '../../core/util/errors.ts';
import { createLocks } from '../../core/util/locks.ts';
import { identify } from '../processes.ts';
import { launcherName } from './launcher.ts';
import type { Key, Pane, Terminal } from './terminal/terminal.ts';

const DEADLINE_MS = 5000;
const NO_SERVER = /no server running|error connecting to .*\((No such file|Connection refused)|server exited/;
const NO_PANE = /can't find pane|no current target/;
/** tmux 3.3 prints a tab in a format as an underscore. */
const SEPARATOR = '|:|';

const BYTES: Record<Key, string> = {
  escape: '\x1b',
  enter: '\r',
  'ctrl+c': '\x03',
  'ctrl+e': '\x05',
  'ctrl+u': '\x15',
};
const bytesOf = (keys: Key[]): string => keys.map((key) => BYTES[key]).join('');

/** tmux expands `#` formats in names, and runs `#(…)` as a command. */
const literal = (name: string): string => name.replaceAll('#', '##');
/** An argument that ends in `;` would end the command. */
const argument = (word: string): string => word.replace(/;$/, '\\;');

/** If this client starts the tmux server, the server passes `env` to every pane that the user opens later. */
export function tmuxTerminal(socket: string | undefined, env: Environment, giveUp: AbortSignal): Terminal {
  const locks = createLocks();
  let version: string | undefined;

  async function tmux(...commands: string[][]): Promise<string> {
    const words = commands.flatMap((command) => [';', ...command.map(argument)]).slice(1);
    const options = { env, cwd: '/', timeout: DEADLINE_MS, signal: giveUp, killSignal: 'SIGKILL' as const };
    try {
      return (await promisify(execFile)('tmux', ['-u', ...(socket ? ['-S', socket] : []), ...words], options)).stdout;
    } catch (error) {
      const { killed, stderr } = error as { killed?: boolean; stderr?: string };
      const cause = killed ? `no answer within ${DEADLINE_MS / 1000} s` : stderr?.trim() || messageOf(error);
      throw new BridgeError('host_unavailable', `tmux ${commands[0]?.[0]} failed: ${cause}`);
    }
  }

  const ignoring = (cause: RegExp) => (error: unknown) => (cause.test(messageOf(error)) ? '' : Promise.reject(error));

  async function listPanes(...fields: string[]): Promise<string[][]> {
    const format = fields.map((field) => `#{${field}}`).join(SEPARATOR);
    const listing = await tmux(['list-panes', '-a', '-F', format]).catch(ignoring(NO_SERVER)).catch(ignoring(NO_PANE));
    return listing
      .split('\n')
      .filter(Boolean)
      .map((line) => line.split(SEPARATOR));
  }

  /**
   * Pastes, since `send-keys` would go to copy mode or to synchronized panes. The server checks the pane's process in
   * the same step, so a pane that was respawned gets nothing.
   */
  async function paste(pane: Pane, parts: { text: string; bracketed?: boolean }[]): Promise<void> {
    const buffer = (index: number): string => `bridged-${pane.process.pid}-${index}`;
    const pastes = parts.map(
      ({ bracketed }, index) => `paste-buffer -dr${bracketed ? 'p' : ''} -b ${buffer(index)} -t ${pane.paneId}`,
    );
    const discards = [...parts.map((_, index) => `delete-buffer -b ${buffer(index)}`), 'display-message -p changed'];
    const unchanged = `#{&&:#{==:#{pane_pid},${pane.process.pid}},#{!=:#{pane_dead},1}}`;
    const said = await tmux(...parts.map(({ text }, index) => ['set-buffer', '-b', buffer(index), '--', text]), [
      'if-shell',
      '-F',
      '-t',
      pane.paneId,
      unchanged,
      pastes.join(' ; '),
      discards.join(' ; '),
    ]);
    if (said.trim()) throw new BridgeError('host_unavailable', "The pane no longer holds the worker's process.");
  }

  return {
    term: 'screen-256color',

    async probe() {
      if (!(await which('tmux', { path: env.PATH ?? '', nothrow: true }))) {
        return { available: false, reason: 'tmux is not on PATH. Install it, for example with `apt install tmux`.' };
      }
      version ??= (await tmux(['-V'])).replace('tmux', '').trim();
      return { available: true, version };
    },

    async survey() {
      const panes = await listPanes('pane_id', 'window_id', 'session_id', 'pane_current_command', 'session_name');
      const sessions = new Map(panes.map(([, , id = '', , label = '']) => [id, { id, label }]));
      const agents = panes
        .filter(([, , , command = '']) => /^(claude|codex|opencode)(\.exe)?$/.test(command))
        .map(([pane_id = '', tab_id = '', workspace_id = '', agent]) => ({ pane_id, tab_id, workspace_id, agent }));
      return { workspaces: [...sessions.values()], agents };
    },

    open: ({ launch, argv, label, workspace }) =>
      locks('open', async () => {
        // tmux rewrites these in a session's name, after which it could not be found again.
        const name = workspace.replace(/[.:\\$\p{Cc}]/gu, '_');
        const session = (await listPanes('session_id', 'session_name')).find(([, other]) => other === name)?.[0];
        const draft = `bridged-${launch.run.id}`;
        const create = session
          ? ['new-window', '-t', `${session}:`]
          : ['new-session', '-s', literal(name), '-x', '200', '-y', '50'];
        const window = `${session ?? `=${name}`}:=${draft}`;
        const made = await tmux(
          [...create, '-d', '-P', '-F', '#{pane_id} #{window_id} #{pane_pid}', '-n', draft, '--', ...argv],
          // The pane stays when its program ends, so that a failed start can be quoted.
          ['set-option', '-w', '-t', window, 'remain-on-exit', 'on'],
          ['set-option', '-t', window, 'destroy-unattached', 'off'],
          ['rename-window', '-t', window, '--', literal(label)],
        );
        const [paneId = '', tabId, pid] = made.trim().split(' ');
        return { paneId, tabId, process: identify(Number(pid)) };
      }),

    async focus({ paneId }) {
      const at = ['-t', paneId];
      const socket = await tmux(
        ['select-window', ...at],
        ['select-pane', ...at],
        ['display-message', '-p', '#{socket_path}'],
      );
      return socket.trim();
    },

    read: (pane, format) => tmux(['capture-pane', format ? '-ep' : '-p', '-S', '-20', '-t', pane.paneId]),

    press: (pane, keys) => paste(pane, [{ text: bytesOf(keys) }]),

    submit: (pane, line, keys) =>
      paste(pane, [
        ...(keys.length ? [{ text: bytesOf(keys) }] : []),
        { text: line, bracketed: true },
        { text: BYTES.enter },
      ]),

    async close({ id }) {
      // Found by the command that started it: a pane id means another pane once the server has restarted.
      for (const [paneId = '', command] of await listPanes('pane_id', 'pane_start_command')) {
        if (!command?.includes(launcherName(id))) continue;
        await tmux(['kill-pane', '-t', paneId]).catch(ignoring(NO_PANE)).catch(ignoring(NO_SERVER));
      }
    },
  };
}
