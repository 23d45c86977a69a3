// `npm run bench [-- NAME…]`. docs/performance.md has each measure's method.
import { cpus } from 'node:os';
import { capacity } from './capacity.ts';
import { apply, begin, setup } from './delegation.ts';
import { idle } from './idle.ts';
import { leadCost } from './lead/cost.ts';
import { firstByte, streams } from './proxy.ts';
import { roundTrip } from './round-trip.ts';
import { sandbox } from './sandbox.ts';
import { scale } from './scale.ts';
import { size } from './size.ts';
import { soak } from './soak.ts';
import { cleanUp } from './support/programs.ts';
import { throughput } from './throughput.ts';
import { waits } from './waits.ts';

const USUAL = {
  lead: leadCost,
  'first-byte': firstByte,
  streams,
  begin,
  setup,
  apply,
  'round-trip': roundTrip,
  throughput,
  waits,
  scale,
  size,
  idle,
  sandbox,
};
const MEASURES = new Map(Object.entries({ ...USUAL, capacity, soak }));

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(USUAL);
const unknown = names.find((name) => !MEASURES.has(name));
if (unknown) throw new Error(`There is no measure "${unknown}". There are: ${[...MEASURES.keys()].join(', ')}.`);

console.log(`Node ${process.versions.node}, on ${cpus().length} cores of ${cpus()[0]?.model}`);
for (const name of names) {
  console.log(name);
  await MEASURES.get(name)?.().finally(cleanUp);
}
