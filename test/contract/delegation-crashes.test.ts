import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { refusal } from '../support/client.ts';
import { applying, contentsOf, writing } from '../support/folder.ts';
import { serve, writeConfig } from '../support/process.ts';
import { answering, gatewayIn, holdingWorker, proxiedTier, saying, sse, streaming } from '../support/proxied.ts';
import { repoIn } from '../support/repo.ts';
import { isRunning, sandbox } from '../support/sandbox.ts';

test.each([
  ['the snapshot that a task starts from', true],
  ['the snapshot that it is merged with', false],
])(
  "promises 7 and 9: kill -9 during %s leaves the user's work as it was, and the task goes on",
  async (_, isAtStart) => {
    const box = sandbox();
    const [gate, pids] = [join(box.dir, 'gate'), join(box.dir, 'pids')];
    const git = repoIn(box, { '.gitattributes': 'mine filter=slow' });
    git(
      'config',
      'filter.slow.clean',
      `if test -e ${gate} -a "$PWD" = ${box.project}; then echo $$ >>${pids}; sleep 600; fi; cat`,
    );
    writeFileSync(join(box.project, 'mine'), 'uncommitted');
    writeConfig(box, { tiers: { t: applying(box, { verify: { command: ['test', '-e', 'mine'] } }) } });
    const [before, index] = [contentsOf(box.project), readFileSync(join(box.project, '.git/index'), 'hex')];
    if (isAtStart) writeFileSync(gate, '');

    const first = await serve(box);
    const { task_id } = await first.delegate('t', writing({ made: '' }, ...(isAtStart ? [] : [['sh', `: >${gate}`]])), {
      wait_s: 0,
    });
    await expect.poll(() => existsSync(pids)).toBe(true);
    await first.kill('SIGKILL');
    rmSync(gate);
    expect(contentsOf(box.project)).toEqual(before);

    const second = await serve(box);
    expect(await second.end(task_id)).toMatchObject({ verification: { passed: true }, changes: { state: 'applied' } });
    expect(contentsOf(box.project)).toEqual({ ...before, made: expect.any(String) });
    await expect.poll(async () => (await second.get('/workers')).body.sessions).toEqual([]);
    const left = readdirSync(join(box.state, 'scratch'), { recursive: true }).filter((name) => name.includes('/'));
    expect([readFileSync(pids, 'utf8').trim().split('\n').map(Number).filter(isRunning), left]).toEqual([[], []]);
    expect(readFileSync(join(box.project, '.git/index'), 'hex')).toBe(index);
  },
);

test('promise 11: after kill -9 during a model call, the calls that had ended still count against the budget', async () => {
  const box = sandbox();
  const stalls = (response) => streaming(response).write(sse(saying('Half')));
  const gateway = await gatewayIn(box, answering, stalls, answering);
  writeConfig(box, { tiers: { t: proxiedTier(box, gateway, { token_env: undefined, budget: { day_tokens: 20 } }) } });
  const first = await serve(box);
  const worker = await holdingWorker(first, box);
  const cutOff = (await worker.ask().then(() => worker.call())).text().catch(() => 'cut off');
  await first.kill('SIGKILL');
  expect(await cutOff).toBe('cut off');

  const second = await serve(box);
  expect(await second.end(worker.id)).toMatchObject({ error: { code: 'worker_lost' }, usage: { turns: 1 } });
  expect((await worker.ask()).status).toBe(401);
  const next = await holdingWorker(second, box);
  expect([(await next.ask()).status, (await next.ask()).status]).toEqual([200, 402]);
  expect(await second.post('/delegations', { target: 't', task: 'more' })).toEqual(refusal(429, 'budget_exceeded'));
});
