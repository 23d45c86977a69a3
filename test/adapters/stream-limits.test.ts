import { join } from 'node:path';
import { Writable } from 'node:stream';
import { expect, test, vi } from 'vitest';
import { herdrClient } from '../../src/adapters/hosts/herdr/client.ts';
import { outboxOf } from '../../src/adapters/socket/outbox.ts';
import { serveLines } from '../support/herdr/wire.ts';
import { sandbox } from '../support/sandbox.ts';

const MIB = 1024 * 1024;

// An answer is counted with its newline.
test.each([
  ['broadcast', MIB / 4, 0],
  ['broadcast', MIB / 4 + 1, 1],
  ['answer', 64 * MIB - 1, 0],
  ['answer', 64 * MIB, 1],
])('a client with an unread %s of %i bytes is dropped %i times', (kind, bytes, drops) => {
  const [stalled, onDrop] = [new Writable({ write() {} }), vi.fn()];
  const write = outboxOf(stalled, onDrop);
  write('x'.repeat(bytes), kind);
  write('next', kind);
  expect([onDrop.mock.calls.length, stalled.destroyed]).toEqual([drops, drops > 0]);
});

/** A herdr that answers every call with the line that the call itself names. */
async function parrot() {
  const box = sandbox();
  const path = join(box.dir, 'mock');
  const server = await serveLines(path, (request, socket) => {
    const { line, bytes = 0 } = JSON.parse(request).params;
    socket.end(`${line.padEnd(bytes)}\n`);
  });
  box.onCleanup(server.close);
  return herdrClient(path);
}

test('an answer of 16 MiB from herdr is read, and one byte more is not', async () => {
  const [herdr, line] = [await parrot(), '{"result":{}}'];
  expect(await herdr.call('tab.focus', { line, bytes: 16 * MIB })).toEqual({});
  await expect(herdr.call('tab.focus', { line, bytes: 16 * MIB + 1 })).rejects.toThrow(/too long/);
});

test("herdr's own words are quoted up to 500 characters, and its numbers must be whole", async () => {
  const herdr = await parrot();
  const failing = (length) =>
    herdr.call('ping', { line: JSON.stringify({ error: { code: 'c', message: 'x'.repeat(length) } }) });
  await expect(failing(500)).rejects.toThrow(/: x{500} \(c\)/);
  await expect(failing(501)).rejects.toThrow(/: x{500}… \(c\)/);
  await expect(herdr.call('ping', { line: '{"result":{"version":"1","protocol":1e999}}' })).rejects.toThrow(
    /at protocol/,
  );
});
