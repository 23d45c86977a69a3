import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { createProgram } from '../../src/cli/program.ts';
import { respell } from '../../src/cli/spellings.ts';

/** What the real parser makes of a line. No command is run. */
function parsed(line) {
  const program = createProgram({});
  const seen = { printed: '' };
  const write = (text) => {
    seen.printed += text;
  };
  for (const one of [program, ...program.commands])
    one.exitOverride().configureOutput({ writeOut: write, writeErr: write });
  for (const one of program.commands)
    one.action(() => void Object.assign(seen, { command: one.name(), args: one.args, ...one.opts() }));
  try {
    program.parse(respell(program, line.split(' ')), { from: 'user' });
  } catch (error) {
    if (!error.code?.startsWith('commander.')) throw error;
  }
  return seen;
}

test.each([
  ['-v', { printed: `${manifest.version}\n` }],
  ['version', { printed: `${manifest.version}\n` }],
  ['--json ps', { command: 'ps', json: true }],
  ['--tier status history', { command: 'history', tier: 'status' }],
  ['--session workers send hi', { command: 'send', session: 'workers', args: ['hi'] }],
  ['--max_turns 3 delegate t hi', { command: 'delegate', maxTurns: 3 }],
  ['list -json', { command: 'ps', json: true }],
  ['start --port 0', { command: 'serve', detach: true, port: 0 }],
  ['show 1234', { command: 'status', args: ['1234'] }],
  ['help list', { printed: expect.stringContaining('Usage: bridged ps') }],
  ['spawn --tier coder', { tier: 'coder' }],
  ['gc --dryRun', { dryRun: true }],
  ['history --status Failed', { status: 'error' }],
  ['send --timeout 5m --wait 30s', { timeout: 300, wait: 30 }],
  ['send --timeout=1h30min --wait .5', { timeout: 5400, wait: 0.5 }],
  ['mcp --wait 2Minutes', { wait: 120 }],
  ['wait --wait 0', { wait: 0 }],
  ['send list version --request_id --no_wait', { args: ['list', 'version'], requestId: '--no_wait' }],
  ['send -- --no_wait \u2014json -v', { args: ['--no_wait', '\u2014json', '-v'] }],
])('`%s` is understood', (line, meaning) => {
  expect(parsed(line)).toMatchObject({ printed: '', ...meaning });
});

test.each([
  ['dleegate', 'Did you mean delegate?'],
  ['shop', 'Did you mean stop?'],
  ['deploy', /'deploy'\nThe commands are init, doctor, /],
  ['kill 1234', '`bridged cancel` ends a task'],
  ['prune', '`bridged gc`'],
  ['stop', '`bridged down` stops the daemon'],
  ['start coder', 'Usage: bridged serve'],
  ['logs --task 1234', /'--task'\nUsage: bridged logs \[options\] <task>\nThe options are --json, --follow\.\n$/],
  ['delegate t x --model m', /'--model'\nUsage: /],
  ['delegate t x --apply=false', '--apply takes no value'],
  ['delegate t x \u2014no-apply', 'begins with a long dash. Write --no-apply'],
  ...['1:30', '1h30', '5months', '1.2.3'].map((time) => [`send --timeout ${time}`, 'a duration such as 90s']),
])('`%s` runs nothing, and is told the right form', (line, advice) => {
  expect(parsed(line)).toEqual({ printed: expect[advice.exec ? 'stringMatching' : 'stringContaining'](advice) });
});
