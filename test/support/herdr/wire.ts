import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { createInterface } from 'node:readline';

/** Hands over each connection's first line, and no other. */
export async function serveLines(path, onLine) {
  const sockets = new Set();
  const server = createServer((socket) => {
    sockets.add(socket.on('close', () => sockets.delete(socket)).on('error', () => {}));
    createInterface({ input: socket })
      .once('line', (line) => onLine(line, socket))
      .on('error', () => {});
  });
  await once(server.listen(path), 'listening');
  return {
    close() {
      for (const socket of sockets) socket.destroy();
      return new Promise((resolve) => server.close(resolve));
    },
  };
}

/** Writes `text`, and gives every line that comes back before the server closes. */
export function exchange(path, text) {
  return new Promise((resolve, reject) => {
    let heard = '';
    const socket = connect(path).on('data', (data) => (heard += data));
    socket.on('error', (error) => heard || reject(error)).write(text);
    socket.on('close', () => resolve(heard.split('\n').slice(0, -1).map(JSON.parse)));
  });
}
