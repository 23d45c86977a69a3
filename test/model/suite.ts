import fc from 'fast-check';
import { expect, test } from 'vitest';
import { propertyRuns, propertyTimeout } from '../support/property.ts';
import { sandbox } from '../support/sandbox.ts';
import { expected, isOpen, newModel, settle } from './model.ts';
import { anyStep, take } from './steps.ts';
import { NAMES, startWorld } from './world.ts';

const PATIENCE_MS = 10_000;

/** The clock stands still, so a call that has missed its wake-up would wait for ever. */
function orHang(name, work) {
  let timer;
  const hung = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`The step "${name}" hangs.`)), 2 * PATIENCE_MS);
  });
  return Promise.race([work, hung]).finally(() => clearTimeout(timer));
}

async function play(box, store, steps, delays) {
  const world = await startWorld(box, store, delays);
  const model = newModel(NAMES);
  async function takeAndCompare(step) {
    await take(step, world, model);
    settle(model);
    await world.signalsCommitted();
    await expect.poll(() => world.observe(model.tasks), { interval: 1, timeout: PATIENCE_MS }).toEqual(expected(model));
    await world.signalsCommitted();
  }
  try {
    for (const name of NAMES) await world.call('POST /workers', { tier: 'good', name });
    for (const step of steps) await orHang(step.name, takeAndCompare(step));
    // However it got here, workers that do their part leave no task open.
    for (const [on, worker] of model.workers.entries()) {
      while (model.tasks.some((task) => task.worker === worker && isOpen(task)))
        for (const name of ['answer', 'reply', 'endTurn']) await takeAndCompare({ name, on, text: 'last', flag: true });
    }
  } finally {
    world.end();
    await store.close();
  }
}

/** `prepare(box)` gives the way to open an empty store, for each run. */
export function modelSuite(prepare) {
  test('promises 1 to 8 hold under any order of events', { timeout: propertyTimeout }, async () => {
    const box = sandbox();
    const open = await prepare(box);
    const property = fc.asyncProperty(
      fc.array(anyStep, { minLength: 1, maxLength: 60, size: 'max' }),
      fc.array(fc.nat(3), { minLength: 1, maxLength: 13 }),
      async (steps, delays) => play(box, await open(), steps, delays),
    );
    // A failing run takes ten seconds to be sure of, which is too long to look for a shorter one.
    await fc.assert(property, { ...propertyRuns(25, 1000), endOnFailure: true });
  });
}
