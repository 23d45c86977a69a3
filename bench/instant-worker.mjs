// A worker that replies the moment it learns of a task: `instant-worker.mjs headless | terminal | attached`.
import { request } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

const { BRIDGE_URL, BRIDGE_TOKEN } = process.env;
const headers = {
  authorization: `Bearer ${BRIDGE_TOKEN}`,
  'content-type': 'application/json',
  accept: 'application/json, text/event-stream',
};

const call = (path, body) =>
  new Promise((resolve, reject) => {
    request(BRIDGE_URL + path, { method: body ? 'POST' : 'GET', headers }, (response) => resolve(text(response)))
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
const reply = (id) => call(`/tasks/${id}/reply`, { result: 'ok' });
const idIn = (line) => /task ([\w-]{36})/.exec(line)[1];
const lines = () => createInterface({ input: process.stdin, terminal: false });

const modes = {
  async headless() {
    const results = {
      initialize: { protocolVersion: 1 },
      'session/new': { sessionId: 's' },
      'session/prompt': { stopReason: 'end_turn' },
    };
    for await (const line of lines()) {
      const { id, method } = JSON.parse(line);
      if (method === 'session/prompt') await reply(idIn(line));
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: results[method] }));
    }
  },
  async terminal() {
    lines().on('line', (line) => reply(idIn(line)));
    await call('/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/list' });
  },
  async attached() {
    for (;;) {
      const { task_id, error } = JSON.parse((await call('/inbox')) || '{}');
      if (error) return;
      if (task_id) await reply(task_id);
    }
  },
};
await modes[process.argv[2]]();
