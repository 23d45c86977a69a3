// `npm run test:breaks`: breaks one rule at a time in a copy of the source, and says whether a model test noticed.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** What goes wrong, the file under src, a piece of it, and what takes that piece's place. */
const OF_TASKS = [
  ['1: a last message counts as a reply', 'core/model/turns.ts', " && task.rules.reply === 'final_message'", ''],
  ['1: one nudge too few', 'core/model/turns.ts', 'MAX_NUDGES = 2', 'MAX_NUDGES = 1'],
  ['1: a nudge during a question', 'core/model/task.ts', ' || task.progress.questions.length > 0', ''],
  [
    '2: the answer goes before the commit',
    'core/state/transaction.ts',
    'events })) {',
    'events }).catch(() => true)) {',
  ],
  ['2: a late reply is dropped', 'core/operations/reply.ts', 'tx.put(KEYS.lateReply(task.id), reply);', ''],
  ['2: a retry makes a second task', 'core/services/submission.ts', 'if (idempotency)\n', 'if (!tx)\n'],
  [
    '3: the queue is last in, first out',
    'core/services/submission.ts',
    '[...worker.queue, task.id]',
    '[task.id, ...worker.queue]',
  ],
  [
    '3: a busy worker is prompted',
    'core/model/turns.ts',
    ' || isInTurn(run) || unsaved',
    ' || run.prompt || (task && run.turn)',
  ],
  [
    '3: a restart delivers again',
    'core/model/turns.ts',
    'const task = currentTask(pair);\n  return task && !hasNudgesLeft',
    'const task = currentTask(pair);\n  if (task) return withRun(withWorker(pair, { current: undefined, queue: [task.id, ...pair.worker.queue] }), IDLE);\n  return task && !hasNudgesLeft',
  ],
  ['4: commits do not compare', 'adapters/storage/memory.ts', 'if (records.get(key) !== value) return false;', ';'],
  ['4: a cancel does not interrupt', 'core/model/worker.ts', 'withRun(ended, { interruptedAt: ctx.now })', 'ended'],
  ['4: a deaf worker is not restarted', 'core/model/timers.ts', 'INTERRUPT_MS = 10_000', 'INTERRUPT_MS = 1e9'],
  ['4: a late signal ends the next turn', 'core/model/turns.ts', ' && turn.id !== end.id', ' && false'],
  [
    '4: a question does not pause the deadline',
    'core/model/task.ts',
    'isPaused = questions.length > 0 || ',
    'isPaused = ',
  ],
  ['5: the text is trimmed', 'core/services/submission.ts', '{ text: message }', '{ text: message.trim() }'],
  ['6: the environment is inherited', 'core/policy/guard.ts', ' && INHERITED.test(name)', ''],
  ['6: any gateway is allowed', 'core/policy/guard.ts', '!listed && !isLoopback(url.hostname)', 'false'],
  ['6: the token is empty', 'core/policy/guard.ts', "'bridged-no-token'", "''"],
  [
    '7: a stopped process is left running',
    'runner/supervisor/runs.ts',
    'await deps.hosts[worker.host].release(leftover);',
    '',
  ],
  ["7: a dead worker's task stays open", 'core/model/worker.ts', 'currentTask(pair)?.review ? pair', 'pair ? pair'],
  [
    "7: a dead process's signal ends the next",
    'runner/supervisor/signals.ts',
    'pair.worker.run?.id === runId',
    'pair.worker.run',
  ],
  ['8: a queue has no bound', 'core/services/submission.ts', 'length >= core.config', 'length >= 9 * core.config'],
  ['8: worker.max is not held', 'core/state/capacity.ts', 'started.size >= max', 'false'],
  [
    '8: a worker that has replied holds its queue',
    'core/model/timers.ts',
    'WIND_DOWN_MS = 60_000',
    'WIND_DOWN_MS = 1e9',
  ],
];

const OF_DELEGATIONS = [
  ['4: children outlive their parent', 'core/state/task-tree.ts', 'await writer.cancelTask(tx, id);', ''],
  [
    '9: an undo overwrites a later edit',
    'adapters/git/folder-writer.ts',
    'if (now?.hash === applied?.hash) {',
    'if (now || !now) {',
  ],
  [
    '9: a follow-up loses the pending changes',
    'runner/supervisor/prepare.ts',
    'if (delegation?.carried) await',
    'if (!git) await',
  ],
  ["9: a snapshot writes the user's index", 'adapters/git/snapshot.ts', "index: join(scratch, 'index'), ", ''],
  [
    '10: a failed check counts as passed',
    'core/model/verification.ts',
    "'validating' || check?.passed)",
    "'validating' || check)",
  ],
  ['10: a reply passes an unseen message', 'core/operations/reply.ts', 'dueMessages(task).length > 0', 'false'],
  [
    '10: a reload changes the check of a running task',
    'runner/supervisor/review-steps.ts',
    'task.rules, signal);',
    '{ ...task.rules, verify: deps.core.config.tiers[task.tier].verify }, signal);',
  ],
  ['10: a failed try is not escalated', 'core/model/attempts.ts', "  'verification_failed',\n", ''],
  ['11: a call is not counted', 'core/state/charges.ts', 'addToTotals(tx, payer, spent);', ''],
  ['11: a spent budget stops no call', 'adapters/proxy/server/begin.ts', 'await ledger.budgetRefusal();', 'undefined;'],
  [
    "11: a child does not spend its parent's budget",
    'core/state/budgets.ts',
    '[task, ...(await ancestorsOf(reader, task))]',
    '[task]',
  ],
  [
    '12: a worker is let in with no sandbox',
    'runner/admission.ts',
    'if (sandboxOf(tier)) await deps.sandbox.require(cwd);',
    '',
  ],
  [
    "12: a child leaves its parent's sandbox",
    'core/operations/delegate.ts',
    ', ...(parent?.rules && within(parent.rules, rules)) }',
    ' }',
  ],
];

/** Each list, with the arguments that run the model test which must find its bugs. */
const SUITES = [
  [OF_DELEGATIONS, ['--project', 'slow-model']],
  [OF_TASKS, ['--project', 'model', '-t', 'memory']],
];

const root = join(import.meta.dirname, '../..');
const copy = mkdtempSync(join(tmpdir(), 'br-breaks-'));
for (const name of ['src', 'test/model', 'test/support', 'package.json', 'vitest.config.ts'])
  cpSync(join(root, name), join(copy, name), { recursive: true });
symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'));

const run = (args) => spawnSync('npx', ['vitest', 'run', ...args], { cwd: copy, encoding: 'utf8' });
// `npm run test:breaks -- 9: 12:` tries only the bugs whose names begin so.
const isWanted = ([name]) => process.argv.length === 2 || process.argv.slice(2).some((start) => name.startsWith(start));

try {
  for (const [breaks, args] of SUITES) {
    if (!breaks.some(isWanted)) continue;
    if (run(args).status !== 0) throw new Error('A model test fails with nothing broken.');
    for (const [name, file, sound, broken] of breaks.filter(isWanted)) {
      const path = join(copy, 'src', file);
      const source = readFileSync(path, 'utf8');
      if (source.split(sound).length !== 2) throw new Error(`${file} does not hold this exactly once: ${sound}`);
      writeFileSync(path, source.replace(sound, broken));
      const runs = /Property failed after (\d+)/.exec(run(args).stderr)?.[1];
      writeFileSync(path, source);
      console.log(`${runs ? `caught in run ${runs}` : 'MISSED'}`.padEnd(18), `promise ${name}`);
      if (!runs) process.exitCode = 1;
    }
  }
} finally {
  rmSync(copy, { recursive: true });
}
