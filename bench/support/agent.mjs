// The instant agent that every contender gets: `agent.mjs says | clock | replies | terminal | claude`. Over ACP it `says`
// its answer as its last message, says when it was prompted by the `clock`, or `replies` by REST.
// In a terminal it replies to each line. As `claude` it takes no work, and only shows the hook and the status file of a
// Claude Code at rest.
import { mkdirSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

const { BRIDGE_URL, BRIDGE_TOKEN, CLAUDE_CONFIG_DIR } = process.env;
const mode = process.argv[2];
const headers = {
  authorization: `Bearer ${BRIDGE_TOKEN}`,
  'content-type': 'application/json',
  accept: 'application/json, text/event-stream',
};

const post = (path, body) =>
  new Promise((resolve, reject) => {
    request(BRIDGE_URL + path, { method: 'POST', headers }, (response) => resolve(text(response)))
      .on('error', reject)
      .end(JSON.stringify(body));
  });
const replyTo = (line) => post(`/tasks/${/task ([\w-]{36})/.exec(line)[1]}/reply`, { result: 'ok' });
const write = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);

const RESULTS = {
  initialize: { protocolVersion: 1 },
  'session/new': { sessionId: 's' },
  'session/prompt': { stopReason: 'end_turn' },
};
const update = { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: 'ok' } };

async function answerAcp(line) {
  const { id, method } = JSON.parse(line);
  if (mode === 'clock') update.content.text = String(Date.now());
  if (method === 'session/prompt' && mode === 'replies') await replyTo(line);
  else if (method === 'session/prompt') write({ method: 'session/update', params: { sessionId: 's', update } });
  if (id !== undefined) write({ id, result: RESULTS[method] });
}

createInterface({ input: process.stdin, terminal: false }).on('line', mode === 'terminal' ? replyTo : answerAcp);
if (mode === 'claude') {
  mkdirSync(`${CLAUDE_CONFIG_DIR}/sessions`, { recursive: true });
  writeFileSync(`${CLAUDE_CONFIG_DIR}/sessions/1.json`, '{"status":"idle"}');
  await post('/hooks/claude', { hook_event_name: 'SessionStart' });
}
if (mode === 'terminal' || mode === 'claude') await post('/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/list' });
