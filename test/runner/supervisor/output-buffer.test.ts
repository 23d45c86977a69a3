import fc from 'fast-check';
import { expect, test } from 'vitest';
import { outputTopic } from '../../../src/core/state/events.ts';
import { memoryStore, openCore, parseConfig } from '../../../src/index.ts';
import { createOutputBuffer } from '../../../src/runner/supervisor/output-buffer.ts';
import { stillClock } from '../../support/clock.ts';
import { propertyRuns } from '../../support/property.ts';

const SECRET = 'made-up-secret-123';

test('however a stream is cut, a secret in it is blanked, and the rest comes whole', async () => {
  const words = fc.array(fc.constantFrom(SECRET, 'made', 'made-up-', ' ', 'é👩', 'x'), { maxLength: 8 });
  const cuts = fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1 });
  const property = fc.asyncProperty(words, cuts, async (parts, lengths) => {
    const core = await openCore({
      config: parseConfig({}),
      store: memoryStore(),
      clock: stillClock(),
      secrets: [SECRET],
    });
    const [live, kept, text] = [[], [], parts.join('')];
    core.store.listen(outputTopic('t'), (piece) => live.push(piece));
    const output = createOutputBuffer(core, undefined, (_, note) => kept.push(note.text));
    for (let [at, turn] = [0, 0]; at < text.length; turn++) {
      const length = lengths[turn % lengths.length];
      output.note('t', { kind: 'text', text: text.slice(at, at + length) });
      core.clock.jump(200);
      at += length;
    }
    output.end();
    expect(live.join('').replace(/(m|ma|mad)?\[secret\]/g, SECRET)).toBe(text);
    expect([live.join('').includes(SECRET), kept.join('')]).toEqual([false, live.join('')]);
  });
  await fc.assert(property, propertyRuns(300, 20_000));
});
