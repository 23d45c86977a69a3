import type { Socket } from 'node:net';

/** Counted apart from what a client asked for, since one answer or stream can be far larger. */
const MAX_BROADCAST_BYTES = 256 * 1024;
const MAX_UNSENT_BYTES = 64 * 1024 * 1024;

export type Outbox = (line: string, kind: 'answer' | 'broadcast') => void;

/** Writes without ever waiting. A client that has let too much pile up is dropped. */
export function outboxOf(socket: Socket, onDrop: () => void): Outbox {
  let broadcastBytes = 0;
  return (line, kind) => {
    if (!socket.writable) return;
    if (broadcastBytes > MAX_BROADCAST_BYTES || socket.writableLength > MAX_UNSENT_BYTES) {
      socket.destroy();
      return onDrop();
    }
    const counted = kind === 'broadcast' ? Buffer.byteLength(line) : 0;
    broadcastBytes += counted;
    socket.write(`${line}\n`, () => {
      broadcastBytes -= counted;
    });
  };
}
