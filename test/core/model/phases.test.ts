import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PHASES } from '../../../src/core/model/phases.ts';
import { KEYS } from '../../../src/core/state/keys.ts';
import { saveTask } from '../../../src/core/state/registry.ts';
import { transact } from '../../../src/core/state/transaction.ts';
import { FAILURE_CODES } from '../../../src/core/util/errors.ts';
import { openCore, parseConfig, systemClock } from '../../../src/index.ts';
import { bridgeWithTask } from '../../support/bridge.ts';
import { ROOT } from '../../support/sandbox.ts';

test('promise 4: a step that the table does not allow is never committed', async () => {
  const { bridge, worker, id } = await bridgeWithTask();
  const core = await openCore({ config: parseConfig({}), store: bridge.store, clock: systemClock, log: console });
  const moveTo = (phase) =>
    transact(core, 'test', async (tx) => {
      const task = await tx.get(KEYS.task(id));
      saveTask(tx, task, { ...task, phase });
    });
  await expect(moveTo('queued')).rejects.toThrow('cannot go from running to queued');
  await worker.reply(id, 'the result');
  for (const phase of Object.keys(PHASES).filter((phase) => phase !== 'done'))
    await expect(moveTo(phase)).rejects.toThrow(`cannot go from done to ${phase}`);
  expect(await bridge.task(id)).toMatchObject({ phase: 'done' });
});

test('the manual has every phase, with its status and outcome, and every failure code', () => {
  const manual = readFileSync(join(ROOT, 'docs/api.md'), 'utf8');
  for (const [phase, { status, outcome }] of Object.entries(PHASES))
    expect(manual).toMatch(new RegExp(`^\\| \`${status}\` \\|[^|]*\`${phase}\`[^|]*\\| \`${outcome}\` \\|`, 'm'));
  for (const code of FAILURE_CODES) expect(manual).toContain(`\`${code}\``);
});
