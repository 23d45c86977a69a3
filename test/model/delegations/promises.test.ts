import fc from 'fast-check';
import { expect, test } from 'vitest';
import { propertyRuns, propertyTimeout } from '../../support/property.ts';
import { sandbox } from '../../support/sandbox.ts';
import { expected, newModel } from './model.ts';
import { anyStep, take } from './steps.ts';
import { startWorld } from './world.ts';

/** What a few random runs seldom reach: a child that spends its parent's budget, and a follow-up of pending changes. */
const RARE = ['delegate', 'delegateChild', 'callModel', 'callModel', 'callModel', 'reply', 'followUp', 'reply'].map(
  (name) => ({ name, pick: name === 'delegate' ? 1 : 0, flag: false, word: 'good' }),
);

async function play(steps) {
  const [world, model] = [await startWorld(sandbox()), newModel()];
  try {
    for (const step of steps) {
      await take(step, world, model);
      await expect
        .poll(() => world.observe(model.tasks), { timeout: 10_000, message: `after ${JSON.stringify(step)}` })
        .toEqual(expected(model));
    }
  } finally {
    await world.stop();
  }
}

test('promises 4, 7 and 9 to 12 hold for delegations, under any order of events', {
  timeout: 3 * propertyTimeout,
}, async () => {
  const steps = fc.noBias(fc.array(anyStep, { minLength: 50, maxLength: 50 }));
  await fc.assert(fc.asyncProperty(steps, play), { ...propertyRuns(5, 200), examples: [[RARE]], endOnFailure: true });
});
