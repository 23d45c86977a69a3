import { join } from 'node:path';
import { Duplex, Writable } from 'node:stream';
import { expect, test, vi } from 'vitest';
import { herdrClient } from '../../src/adapters/hosts/herdr/client.ts';
import { serveConnection } from '../../src/adapters/socket/connection.ts';
import { outboxOf } from '../../src/adapters/socket/outbox.ts';
import { socketPathOf } from '../../src/adapters/socket/path.ts';
import { mcpServers } from '../../src/handlers/mcp/server.ts';
import { memoryStore, openCore, parseConfig, systemClock } from '../../src/index.ts';
import { serveLines } from '../support/herdr/wire.ts';
import { sandbox } from '../support/sandbox.ts';
import { request } from '../support/socket.ts';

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

test('a client is left unread at 1,000 calls in flight beyond limits.open_waits, until they are answered', async () => {
  const config = parseConfig({ limits: { open_waits: 5 } });
  const core = await openCore({ config, store: memoryStore(), clock: systemClock, log: console });
  const socket = new Duplex({ read() {}, write: (_, __, written) => written() });
  serveConnection(core, socket, () => mcpServers(core, 'socket')({ role: 'owner' }));
  const pausedAfter = (calls) => {
    socket.emit('data', Buffer.from(request(1, 'ping').repeat(calls)));
    return socket.isPaused();
  };
  expect([pausedAfter(1004), pausedAfter(1)]).toEqual([false, true]);
  await expect.poll(() => socket.isPaused()).toBe(false);
});

test('socket.path may be as long as the system can bind, and no longer', () => {
  const most = process.platform === 'linux' ? 107 : 103;
  const pathOf = (bytes) =>
    socketPathOf({ folder: '/', env: {} }, parseConfig({ socket: { path: '/é'.padEnd(bytes - 1, 'x') } }));
  expect(Buffer.byteLength(pathOf(most))).toBe(most);
  expect(() => pathOf(most + 1)).toThrow(/shorter/);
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
