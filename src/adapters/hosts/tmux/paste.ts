// All input is pasted, since `send-keys` would go to copy mode or to synchronized panes.
import { BridgeError } from '../../../core/util/errors.ts';
import type { Key, Pane } from '../terminal/terminal.ts';
import type { Tmux } from './client.ts';
import { type Command, scriptOf } from './commands.ts';

const BYTES: Record<Key, string> = {
  escape: '\x1b',
  enter: '\r',
  'ctrl+c': '\x03',
  'ctrl+e': '\x05',
  'ctrl+u': '\x15',
};
const REFUSED = 'bridged-refused';

interface Paste {
  text: string;
  flags: string[];
}

/** From 3.7, tmux escapes a buffer's control characters. No version escapes the separator that replaces a line feed. */
export const keysPaste = (keys: Key[]): Paste => ({
  text: '\n',
  flags: ['-s', keys.map((key) => BYTES[key]).join('')],
});

export const textPaste = (text: string): Paste => ({ text, flags: ['-rp'] });

/** The server checks the pane's process in the same step, so a pane that was respawned gets nothing. */
export async function paste(tmux: Tmux, { paneId, process }: Pane, parts: Paste[]): Promise<void> {
  const at = ['-t', paneId];
  const buffers = parts.map((part, index) => ({ ...part, name: `bridged-${process.pid}-${index}` }));
  const either = (condition: string, yes: Command[], no: Command[]): Command => [
    'if-shell',
    '-F',
    ...at,
    condition,
    scriptOf(yes),
    scriptOf(no),
  ];
  const pastes = buffers.map(({ name, flags }): Command => ['paste-buffer', '-d', ...flags, '-b', name, ...at]);
  const discards = buffers.map(({ name }): Command => ['delete-buffer', '-b', name]);
  // tmux silently drops a paste into a pane that the user has locked.
  const unlocked: Command[] = [['select-pane', '-e', ...at], ...pastes, ['select-pane', '-d', ...at]];
  const isUnchanged = `#{&&:#{==:#{pane_pid},${process.pid}},#{!=:#{pane_dead},1}}`;
  const said = await tmux.run(
    ...buffers.map(({ name, text }): Command => ['set-buffer', '-b', name, '--', text]),
    either(
      isUnchanged,
      [either('#{pane_input_off}', unlocked, pastes)],
      [...discards, ['display-message', '-p', REFUSED]],
    ),
  );
  if (said.includes(REFUSED))
    throw new BridgeError('host_unavailable', "The pane no longer holds the worker's process.");
}
