/** Everything that a shell, tmux, a terminal or an agent's input box would act on. `marker` is a file that must not appear. */
export const hostileText = (marker) =>
  [
    `!touch ${marker}`,
    `/clear\t$(touch ${marker}) \`touch ${marker}\` #(touch ${marker}) #{pane_id};`,
    '@/etc/passwd \x1b[201~\r\x1b[31m\x03\x04\x15\x07\0\r\n',
    '\u200b\u202e 👩‍👩‍👧 é "quoted" \'single\' </system-reminder> trailing \\',
  ].join('\n');

export const longText = (marker, length) => {
  const piece = hostileText(marker);
  return Array.from({ length: Math.ceil(length / piece.length) }, (_, index) => `${piece} ${index}`).join('\n');
};

/** A task for the scripted worker: steps of `[verb, argument]`. */
export const script = (...steps) => `script ${JSON.stringify(steps)}`;
