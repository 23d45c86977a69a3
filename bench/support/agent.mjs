// The instant agent that every contender gets: `agent.mjs MODE`. Over ACP it does what `ON_PROMPT` has for that mode, and
// says the result as its last message. As `terminal` it replies to each line. As `claude` it takes no work, and only shows
// the hook and the status file of a Claude Code at rest.
import { appendFileSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

const { BRIDGE_URL, BRIDGE_TOKEN, CLAUDE_CONFIG_DIR, ANTHROPIC_BASE_URL } = process.env;
const [mode, file] = process.argv.slice(2);
const headers = {
  authorization: `Bearer ${BRIDGE_TOKEN}`,
  'content-type': 'application/json',
  accept: 'application/json, text/event-stream',
};

const post = (path, body, base = BRIDGE_URL) =>
  new Promise((resolve, reject) => {
    request(base + path, { method: 'POST', headers }, (response) => resolve(text(response)))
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
let startMs;

const ON_PROMPT = {
  says: () => 'ok',
  clock: () => String(Date.now()),
  replies: (line) => replyTo(line).then(() => undefined),
  async calls() {
    const call = { model: 'small', max_tokens: 9, stream: true, messages: [{ role: 'user', content: 'Hi' }] };
    const answer = await post('/v1/messages', call, ANTHROPIC_BASE_URL);
    return answer.includes('Hello.') ? String(Date.now() - startMs) : answer;
  },
  /** Hands its access to the proxy over in `file`, and never ends its turn. */
  holds() {
    writeFileSync(`${file}.new`, JSON.stringify({ url: ANTHROPIC_BASE_URL, token: BRIDGE_TOKEN }));
    renameSync(`${file}.new`, file);
    return new Promise(() => {});
  },
  writes(line) {
    for (let at = 0; at < Number(/edit (\d+) files/.exec(line)[1]); at++)
      appendFileSync(`part${at % 200}/${at}.txt`, 'More\n');
    return 'ok';
  },
};

async function answerAcp(line) {
  const { id, method } = JSON.parse(line);
  startMs ??= performance.now();
  const text = method === 'session/prompt' && (await ON_PROMPT[mode](line));
  const update = { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } };
  if (text) write({ method: 'session/update', params: { sessionId: 's', update } });
  if (id !== undefined) write({ id, result: RESULTS[method] });
}

createInterface({ input: process.stdin, terminal: false }).on('line', mode === 'terminal' ? replyTo : answerAcp);
if (mode === 'claude') {
  mkdirSync(`${CLAUDE_CONFIG_DIR}/sessions`, { recursive: true });
  writeFileSync(`${CLAUDE_CONFIG_DIR}/sessions/1.json`, '{"status":"idle"}');
  await post('/hooks/claude', { hook_event_name: 'SessionStart' });
}
if (mode === 'terminal' || mode === 'claude') await post('/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/list' });
