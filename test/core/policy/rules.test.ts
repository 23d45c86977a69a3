import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bridgeWithTask, startBridge } from '../../support/bridge.ts';
import { noTmux, suiteNeeding, without } from '../../support/needs.ts';
import { repoIn } from '../../support/repo.ts';
import { script } from '../../support/texts.ts';

const sh = (text) => ['sh', '-c', text];
const UNTIL_GO = 'until test -e go; do sleep 0.02; done';
const go = ({ box }) => writeFileSync(join(box.project, 'go'), '');

test.each([
  ['renamed', { other: { host: 'attached' } }],
  ['given no check', { remote: { host: 'attached' } }],
  ['given a check that passes', { remote: { host: 'attached', verify: { command: ['true'] } } }],
])('promise 10: a task keeps its check when its tier is %s', async (_, tiers) => {
  const verify = { command: sh(`${UNTIL_GO}; echo $MODE $API_KEY; exit 1`), max_revisions: 0 };
  const remote = { host: 'attached', verify, env: { MODE: 'strict' }, pass_env: ['API_KEY'] };
  const { bridge, worker, id } = await bridgeWithTask({ storage: {}, tiers: { remote } });
  const queued = await bridge.queue(worker.name, 'another');
  await worker.reply(id, 'in review');
  await bridge.restart({ config: { tiers }, environment: { API_KEY: 'a-passed-secret' } });
  go(bridge);
  const failed = { error: { code: 'verification_failed' }, verification: { output: 'strict [secret]\n' } };
  expect(await bridge.end(id)).toMatchObject(failed);
  await worker.inbox();
  await worker.reply(queued, 'after the restart');
  expect(await bridge.end(queued)).toMatchObject(failed);
});

test('a worker whose tier has left the config keeps its rules for new tasks, and one whose tier has changed does not', async () => {
  const remote = { host: 'attached', verify: { command: ['false'], max_revisions: 0 } };
  const { bridge, worker, id } = await bridgeWithTask({ storage: {}, tiers: { remote } });
  await bridge.cancel(id);
  for (const [tiers, outcome] of [
    [{}, 'failed'],
    [{ remote: { host: 'attached' } }, 'replied'],
  ]) {
    await bridge.restart({ config: { tiers } });
    const next = await bridge.queue(worker.name, 'new');
    await worker.inbox();
    await worker.reply(next, 'done');
    expect((await bridge.end(next)).outcome).toBe(outcome);
  }
});

test.skipIf(without('git'))(
  'a queued delegation keeps its worktree, its permissions and its way to reply',
  async () => {
    const config = (rules) => (box) => ({ worker: { max: 1 }, tiers: { t: box.scripted('headless', rules) } });
    const bridge = await startBridge(
      config({ isolation: 'worktree', allow_commands: [['make']], reply: 'final_message' }),
    );
    repoIn(bridge.box);
    const make = { kind: 'execute', rawInput: { command: 'make' } };
    const ids = [];
    for (const task of [
      'hold',
      script(['write', { made: '' }], ['permission', make], ['reply', 'made']),
      'prose said so',
    ])
      ids.push((await bridge.delegate('t', task, { wait_s: 0 })).task_id);
    await bridge.reachesPhase(ids[0], 'running');
    await bridge.restart({ config: config({}) });
    expect(await bridge.end(ids[1])).toMatchObject({ result: 'made', changes: { files: [{ path: 'made' }] } });
    expect(existsSync(join(bridge.box.project, 'made'))).toBe(false);
    expect(await bridge.end(ids[2])).toMatchObject({ result: 'said so' });
  },
);

test("a secret in a tier's env reaches the check, and is not stored", async () => {
  const verify = { command: sh('test "$DB_PASSWORD" = "open $WORD"') };
  const remote = { host: 'attached', verify, env: { DB_PASSWORD: 'open sesame', WORD: 'sesame' } };
  const { bridge, worker, id } = await bridgeWithTask({ tiers: { remote } });
  for (const key of [`task:${id}`, `worker:${worker.name}`])
    expect(await bridge.store.get(key)).not.toContain('open sesame');
  await worker.reply(id, 'done');
  expect(await bridge.end(id)).toMatchObject({ verification: { passed: true } });
});

test('the deadline stands still during a check, and runs on afterwards', async () => {
  const remote = { host: 'attached', lease: '1h', verify: { command: sh(`${UNTIL_GO}; exit 1`) } };
  const { bridge, worker, id } = await bridgeWithTask({ tiers: { remote } }, { timeout_s: 100 });
  bridge.clock.jump(40_000);
  await worker.reply(id, 'in time');
  bridge.clock.jump(500_000);
  go(bridge);
  expect((await worker.inbox()).news).toContain('not accepted');
  bridge.clock.jump(30_000);
  expect((await worker.reply(id, 'still in time')).body).toMatchObject({ phase: 'validating' });
  await bridge.reachesPhase(id, 'revising');
  bridge.clock.jump(30_000);
  expect((await bridge.end(id)).error.code).toBe('deadline_exceeded');
});

test("a removed tier's secrets are still redacted while its worker lives", async () => {
  const remote = { host: 'attached', pass_env: ['API_KEY'], token_env: 'GATEWAY' };
  const { bridge, worker, id } = await bridgeWithTask({ storage: {}, tiers: { remote } });
  await bridge.restart({ config: {}, environment: { API_KEY: 'a-passed-secret', GATEWAY: 'a-gateway-token' } });
  await worker.post(`/tasks/${id}/questions`, { question: 'a-passed-secret or a-gateway-token?', wait_s: 0 });
  expect((await bridge.task(id)).question.text).toBe('[secret] or [secret]?');
});

suiteNeeding(noTmux ?? without('git'), 'in tmux', () => {
  test("an agent's own settings follow the rules of the task that it is started for", async () => {
    const config = (permissions, max) => (box) => ({
      worker: { max },
      tiers: { t: { ...box.standIn('tmux'), permissions }, slow: box.scripted('tmux') },
    });
    const bridge = await startBridge(config('ask', 1));
    await bridge.reachesPhase((await bridge.delegate('slow', 'hold', { wait_s: 0 })).task_id, 'running');
    await bridge.delegate('t', 'x', { wait_s: 0 });
    await bridge.restart({ config: config('edits', 2) });
    await expect.poll(() => bridge.box.journal('env')).toHaveLength(1);
    const settings = readFileSync(join(bridge.box.journal('env')[0].CLAUDE_CONFIG_DIR, 'settings.json'), 'utf8');
    expect(JSON.parse(settings).permissions.allow).toEqual(['mcp__bridge']);
  });

  test('a standing worker that is cleared starts again under the present config', async () => {
    const config = (isolation) => (box) => ({ tiers: { t: box.scripted('tmux', { isolation }) } });
    const bridge = await startBridge(config('none'));
    repoIn(bridge.box);
    await bridge.reachesPhase(await bridge.queue('default', 'hold'), 'running');
    await bridge.restart({ config: config('worktree') });
    await bridge.post('/sessions/default/clear');
    const { changes } = await bridge.send('default', script(['write', { made: '' }], ['reply', 'x']));
    expect(changes.files).toMatchObject([{ path: 'made' }]);
  });
});
