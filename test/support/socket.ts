import { once } from 'node:events';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { Client } from '@modelcontextprotocol/client';
import { onTestFinished } from 'vitest';

export const request = (id, method, params) => `${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`;
export const toolCall = (id, name, input = {}, _meta = undefined) =>
  request(id, 'tools/call', { name, arguments: input, _meta });

async function open(path) {
  const socket = connect(path).on('error', () => {});
  onTestFinished(() => void socket.destroy());
  await once(socket, 'connect');
  return socket;
}

/** A client that never reads. */
export const stalledClient = async (path) => (await open(path)).pause();

/** Writes, closes its writing half, and gives every message that comes before the server closes. */
export async function halfClosed(path, input) {
  return (await text((await open(path)).end(input))).split('\n').slice(0, -1).map(JSON.parse);
}

/** A client with no handshake, as a script would be. */
export async function rawClient(path) {
  const socket = await open(path);
  const heard = [];
  const waiting = new Map();
  let calls = 0;
  createInterface({ input: socket })
    .on('error', () => {})
    .on('line', (line) => {
      const message = JSON.parse(line);
      if (waiting.has(message.id)) waiting.get(message.id)(message.result);
      else heard.push(message);
    });
  return {
    socket,
    /** All but the answers to `call`. */
    heard,
    notes: () => heard.filter(({ method }) => method).map(({ params }) => params),
    async call(name, input, meta) {
      socket.write(toolCall(`call-${++calls}`, name, input, meta));
      const result = await new Promise((resolve) => waiting.set(`call-${calls}`, resolve));
      return { text: result.content[0].text, isError: result.isError === true, view: result.structuredContent };
    },
  };
}

/** The official client, which has no transport of its own for a socket. */
export async function sdkClient(path, options = {}) {
  const socket = await open(path);
  const transport = {
    async start() {
      createInterface({ input: socket }).on('line', (line) => transport.onmessage(JSON.parse(line)));
      socket.on('close', () => transport.onclose?.());
    },
    send: async (message) => void socket.write(`${JSON.stringify(message)}\n`),
    close: async () => void socket.destroy(),
  };
  const client = new Client({ name: 'test', version: '1' }, options);
  await client.connect(transport);
  return client;
}
