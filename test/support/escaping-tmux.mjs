// `escaping-tmux.mjs <tmux> <arguments>` makes an older tmux paste as 3.7 does without -S: a buffer's control characters
// come out as ^X, except for white space, bell and backspace. The separator that stands for a line feed is not escaped.
import { spawnSync } from 'node:child_process';

const [tmux, ...words] = process.argv.slice(2);
const visible = (key) => ('\t\n\r\x07\b'.includes(key) ? key : `^${String.fromCharCode(key.charCodeAt(0) ^ 64)}`);
const isBuffer = (index) => words[index - 4]?.startsWith('set-buf');
const escaped = words.map((word, index) => (isBuffer(index) ? word.replace(/\p{Cc}/gu, visible) : word));
process.exitCode = spawnSync(tmux, escaped, { stdio: 'inherit' }).status;
