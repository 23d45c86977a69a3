import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { isJSONRPCRequest } from '@modelcontextprotocol/server';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { splitLines } from '../../src/adapters/lines.ts';
import { cappedDaemon, fuzz, scene } from '../support/fuzz/daemon.ts';
import { expectSound, lineOf, messages } from '../support/fuzz/rpc.ts';
import { damage, damaged, seldom } from '../support/fuzz/values.ts';
import { propertyRuns, propertyTimeout } from '../support/property.ts';

const cuts = fc.array(fc.nat(), { maxLength: 8 });

function pieces(bytes, places) {
  const ends = [...places.map((at) => at % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
  return ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end));
}

test('lines come out the same however the bytes are cut', { timeout: propertyTimeout }, () => {
  const streams = fc.string({ unit: fc.constantFrom('\n', '\r', 'a', 'é', '😀', '\0'), size: 'medium' });
  const property = fc.property(streams, cuts, fc.integer({ min: 1, max: 20 }), (stream, places, most) => {
    const seen = [];
    const lines = splitLines(most, (line) => seen.push(line?.toString()));
    for (const piece of pieces(Buffer.from(stream), places)) lines.push(piece);
    lines.flush();
    const whole = stream.split('\n').filter(Boolean);
    expect(seen).toEqual(whole.map((line) => (Buffer.byteLength(line) > most ? undefined : line)));
  });
  fc.assert(property, propertyRuns(500, 100_000));
});

function requestIds(bytes) {
  return bytes
    .toString()
    .split('\n')
    .flatMap((line) => {
      try {
        const message = JSON.parse(line);
        return isJSONRPCRequest(message) && !/\[{1000}|(\{"a":){1000}/.test(line) ? [message.id] : [];
      } catch {
        return [];
      }
    });
}

const conversations = fc.constantFrom(['legacy'], ['modern'], ['legacy', 'modern']).chain((eras) =>
  fc.array(fc.record({ message: fc.oneof(...eras.map(messages)), harm: seldom(damage) }), {
    minLength: 12,
    maxLength: 12,
  }),
);

test('the socket answers every request among junk, and closes after the last', {
  timeout: propertyTimeout,
}, async () => {
  const daemon = await cappedDaemon();
  await fuzz(fc.tuple(conversations, cuts), [15, 300], async ([conversation, places]) => {
    const { names } = await scene(daemon);
    // With a NUL in it, a damaged line is never JSON, and so never another wait or another path.
    const lines = conversation.map(({ message, harm }) =>
      damaged(lineOf(message, names, daemon.box.project), harm && { ...harm, put: Buffer.of(0, ...harm.put, 0) }),
    );
    const bytes = Buffer.concat(lines.flatMap((line) => [line, Buffer.from('\n')]));
    const socket = connect(daemon.socketPath);
    const hearing = text(socket);
    for (const piece of pieces(bytes, places)) await new Promise((written) => socket.write(piece, written));
    socket.end();
    const answers = (await hearing)
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
    for (const answer of answers) expectSound(answer, `The id ${JSON.stringify(answer.id)}`);
    const count = (ids, id) => ids.filter((other) => other === id).length;
    const [asked, answered] = [requestIds(bytes), answers.map(({ id }) => id)];
    expect(asked.filter((id) => count(answered, id) < count(asked, id))).toEqual([]);
    await daemon.expectWell();
  });
});
