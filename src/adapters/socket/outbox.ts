import type { Socket } from 'node:net';

/** Counted apart from answers, since one answer to a healthy client can be far larger. */
const MAX_NOTIFICATION_BYTES = 256 * 1024;
const MAX_UNSENT_BYTES = 64 * 1024 * 1024;

export type Outbox = (line: string, kind: 'answer' | 'notification') => void;

/** Writes without ever waiting. A client that has let too much pile up is dropped. */
export function outboxOf(socket: Socket, onDrop: () => void): Outbox {
  let notificationBytes = 0;
  return (line, kind) => {
    if (!socket.writable) return;
    if (notificationBytes > MAX_NOTIFICATION_BYTES || socket.writableLength > MAX_UNSENT_BYTES) {
      socket.destroy();
      return onDrop();
    }
    const counted = kind === 'notification' ? Buffer.byteLength(line) : 0;
    notificationBytes += counted;
    socket.write(`${line}\n`, () => {
      notificationBytes -= counted;
    });
  };
}
