// Prints the real processes that work in a test's folder as macOS's `ps` would (adv_cmds 237, on xnu with SIP).
// Usage: apple-ps.mjs FOLDER ARGS...
import { appendFileSync, existsSync, readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const [folder, ...args] = process.argv.slice(2);
appendFileSync(join(folder, 'ps-calls'), `${args.join(' ')}\n`);
if (existsSync(join(folder, 'ps-refused'))) {
  console.error('Failure calling sysctl: Cannot allocate memory');
  process.exit(0);
}
const after = (flag) => (args.includes(flag) ? args[args.indexOf(flag) + 1] : undefined);
while (!after('-p') && existsSync(join(folder, 'ps-starved'))) await sleep(20);

// Only the old style, with no dash, takes `e` for the environment.
const showsEnvironment = /^[^-]*e|^-.*E/.test(args[0]);
const isApples = (program) => /^\/(usr\/)?bin\/(dash|bash|sh|sleep|env)$/.test(program);
const bootSeconds = Number(/^btime (\d+)/m.exec(readFileSync('/proc/stat', 'utf8'))[1]);

/** strftime's `%c`. A process with no TZ gets the machine's zone, which the file `zone` holds. */
function lstart(date) {
  const zoneFile = join(folder, 'zone');
  const machines = statSync(zoneFile, { throwIfNoEntry: false }) ? readFileSync(zoneFile, 'utf8') : 'Europe/Berlin';
  const timeZone = /^UTC0?$/.test(process.env.TZ) ? 'UTC' : (process.env.TZ ?? machines);
  const { LC_ALL, LANG = 'C' } = process.env;
  const locale = /^(C|POSIX)\b/.test(LC_ALL ?? LANG) ? 'en-US' : (LC_ALL ?? LANG).slice(0, 2);
  const part = (options) => date.toLocaleString(locale, { timeZone, hourCycle: 'h23', ...options });
  const [weekday, month] = [part({ weekday: 'short' }), part({ month: 'short' })];
  return `${weekday} ${month} ${part({ day: 'numeric' }).padStart(2)} ${part({ timeStyle: 'medium' })} ${part({ year: 'numeric' })}`;
}

function columnsOf(pid) {
  const read = (name) => readFileSync(`/proc/${pid}/${name}`, 'utf8');
  const [state, ppid, pgid, ...rest] = read('stat').split(') ').at(-1).split(' ');
  const isInFolder = () => readlinkSync(`/proc/${pid}/cwd`).startsWith(folder) || read('cmdline').includes(folder);
  if (!after('-p') && !isInFolder()) return [];
  const command = () => {
    if (state === 'Z') return '<defunct>';
    const isShown = showsEnvironment && !isApples(readlinkSync(`/proc/${pid}/exe`));
    const words = (read('cmdline') + (isShown ? read('environ') : '')).split('\0').slice(0, -1);
    return words.join(' ').replaceAll('\t', '\\011').replaceAll('\n', '\\012');
  };
  return {
    pid: pid.padStart(5),
    ppid: ppid.padStart(5),
    pgid: pgid.padStart(5),
    state: `${state.replace('D', 'U')}${rest[0] === pid ? 's' : ''}`.padEnd(4),
    lstart: lstart(new Date((bootSeconds + Math.floor(rest[16] / 100)) * 1000)).padEnd(28),
    command: command(),
  };
}

const pids = after('-p')?.split(',') ?? readdirSync('/proc').filter(Number);
const rows = pids.flatMap((pid) => {
  try {
    return columnsOf(pid);
  } catch {
    return [];
  }
});
const keywords = after('-o')
  .replaceAll('=', '')
  .replace(/\bstat\b/, 'state')
  .split(',');
for (const row of rows) console.log(keywords.map((keyword) => row[keyword]).join(' '));
process.exitCode = rows.length ? 0 : 1;
