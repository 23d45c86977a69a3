// A scripted worker for every host: `worker.mjs acp | terminal | claude | attached`. A task's first word says what it does with
// it, and any other task is echoed. It notes what it sees in the file that JOURNAL names.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const { BRIDGE_URL, BRIDGE_TOKEN, JOURNAL, FAIL_IF_EXISTS, NEVER_READY, SWALLOWS_ENTER, RETRIES } = process.env;
const events = new EventEmitter();
const note = (entry) => JOURNAL && appendFileSync(JOURNAL, `${JSON.stringify(entry)}\n`);
const forever = () => new Promise(() => setInterval(() => {}, 1e6));

/** With RETRIES, it tries again where it is told to, or where nobody answers. */
async function call(path, body) {
  for (;;) {
    try {
      return await callOnce(path, body);
    } catch (error) {
      if (!RETRIES) throw error;
      await sleep(50);
    }
  }
}

/** Not with `fetch`, whose first use takes four times as long as the rest of this process's start. */
async function callOnce(path, body) {
  const { request } = await import(BRIDGE_URL.startsWith('https:') ? 'node:https' : 'node:http');
  const headers = {
    authorization: `Bearer ${BRIDGE_TOKEN}`,
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
  };
  const response = await new Promise((resolve, reject) =>
    request(BRIDGE_URL + path, { method: body ? 'POST' : 'GET', headers }, resolve)
      .on('error', reject)
      .end(body && JSON.stringify(body)),
  );
  if (response.statusCode === 401) process.exit(0);
  let text = '';
  for await (const chunk of response.setEncoding('utf8')) text += chunk;
  if (RETRIES && response.statusCode > 500) throw new Error(text);
  return text.startsWith('{') ? JSON.parse(text) : undefined;
}

async function perform(id, given, turn = {}) {
  // With DOES, a tier's workers do that, whatever their task says.
  const message = process.env.DOES ?? given;
  if (message !== given) note({ told: given });
  const reply = (result, more) => call(`/tasks/${id}/reply`, { result, ...more });
  const [, verb, rest] = /^(\w*) ?(.*)$/s.exec(message);
  note({ task: message.slice(0, 100) });
  switch (verb) {
    case 'hold':
      await once(events, 'go');
      return reply('held');
    case 'deaf':
      return forever();
    case 'silent':
      return turn.say?.(rest);
    case 'script':
      // bridged may add a note below a follow-up.
      return play(id, JSON.parse(rest.split('\n')[0]), turn);
    case 'narrate':
      turn.say(rest);
      await once(events, 'go');
      return reply('narrated');
    case 'spent':
      turn.say(rest);
      return { stopReason: 'max_turn_requests' };
    case 'prose':
      return turn.isReminder ? undefined : turn.say(rest);
    case 'blurt':
      throw new Error(rest.replace(/\w+/g, (name) => process.env[name]));
    case 'forgetful':
      return turn.isReminder ? reply('remembered') : undefined;
    case 'linger':
      await reply('lingering');
      return once(events, 'go');
    case 'fail':
      return reply(rest, { status: 'failed' });
    case 'sh': {
      const { stdout, stderr } = spawnSync('sh', ['-c', rest], { encoding: 'utf8' });
      return reply(stdout + stderr);
    }
    case 'relay': {
      const [, target, task] = /^(\S+) (.*)$/s.exec(rest);
      const child = await call('/delegations', { target, task });
      return reply(child.result ?? JSON.stringify(child));
    }
    case 'throw':
      throw new Error(rest);
    case 'env':
      return reply('env', { data: { env: process.env, cwd: process.cwd(), argv: process.argv } });
    case 'permission':
      return reply(JSON.stringify(await turn.ask(JSON.parse(rest))));
    case 'breed': {
      // One child leaves the session and loses its parent. The other has no environment and ignores SIGTERM.
      const escaped = spawn('sh', ['-c', 'sleep 600 >/dev/null & echo $!'], { detached: true });
      const stubborn = spawn('/bin/sh', ['-c', 'trap "" TERM HUP; echo $$; exec /bin/sleep 600'], {
        env: {},
        detached: true,
      });
      const pids = await Promise.all([escaped, stubborn].map(async ({ stdout }) => Number(await once(stdout, 'data'))));
      return reply('bred', { data: { pids } });
    }
    default:
      return note({ acknowledged: (await reply(message))?.task_id });
  }
}

let played = { id: undefined, steps: 0 };

/** Takes the steps of a list, each `[verb, argument]`, up to a rest or a reply. The next prompt goes on from there. */
async function play(id, steps, turn) {
  if (played.id !== id) played = { id, steps: 0 };
  const verbs = {
    write: (files) => Object.entries(files).map(([name, text]) => writeFileSync(name, text)),
    sh: (script) => execFileSync('sh', ['-c', script]),
    hold: () => once(events, 'go'),
    ask: (input) => call(`/tasks/${id}/questions`, input),
    delegate: (input) => call('/delegations', input),
    permission: (toolCall) => turn.ask(toolCall),
    rest: () => {},
    cite: async (citations) =>
      call(`/tasks/${id}/reply`, { result: (await call(`/tasks/${id}`)).news ?? 'cited', citations }),
    reply_and_go_on: (result) => verbs.reply(result),
    reply: async (result) => call(`/tasks/${id}/reply`, { result: result ?? (await call(`/tasks/${id}`)).news }),
  };
  while (played.steps < steps.length) {
    const [verb, argument] = steps[played.steps++];
    note({ step: verb });
    note({ [`did_${verb}`]: (await verbs[verb](argument)) ?? null });
    if (verb === 'rest' || verb === 'reply' || verb === 'cite') return;
  }
}

function interrupt() {
  note({ interrupted: true });
  events.emit('go');
}

async function terminal() {
  process.on('SIGINT', interrupt);
  createInterface({ input: process.stdin, terminal: false }).on('line', async (line) => {
    note({ typed: line });
    const id = /task (\S+)/.exec(line)?.[1];
    if (id) await perform(id, (await call(`/tasks/${id}`)).message);
  });
  if (!NEVER_READY) await call('/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/list' });
}

/** Looks like Claude Code on screen, and leaves its hooks for the test to play. */
async function claude() {
  const draw = (text = '') => console.log(`${'─'.repeat(20)}\n❯ ${text}\n${'─'.repeat(20)}`);
  createInterface({ input: process.stdin, terminal: false }).on('line', (line) => {
    draw(SWALLOWS_ENTER && line);
    note({ typed: line.replace(/^\p{Cc}+/u, '') });
  });
  draw();
  note({ env: process.env });
  await call('/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/list' });
}

async function attached() {
  void forever();
  for (;;) {
    const task = await call('/inbox?wait_s=30').catch(() => process.exit(0));
    if (task) await perform(task.task_id, task.message);
  }
}

function acp() {
  const write = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  let message;
  const methods = {
    initialize: () => ({
      protocolVersion: 1,
      agentCapabilities: { mcpCapabilities: { http: true }, sessionCapabilities: { resume: {} } },
    }),
    'session/new': () => (NEVER_READY ? forever() : { sessionId: crypto.randomUUID() }),
    'session/resume'({ sessionId }) {
      note({ resumed: sessionId });
      return {};
    },
    'session/set_mode': () => ({}),
    'session/cancel': interrupt,
    async 'session/prompt'({ sessionId, prompt: [{ text }], _meta }) {
      note({ prompt: text.slice(0, 400), turnsLeft: _meta.bridged.turnsLeft });
      const given = /--- begin task ---\n(.*)\n--- end task ---/s.exec(text)?.[1];
      message = given ?? message;
      const end = await perform(/task ([\w-]+)/.exec(text)[1], message, {
        isReminder: given === undefined,
        say(words) {
          for (const text of words.split(/(?= )/)) {
            const update = { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } };
            write({ method: 'session/update', params: { sessionId, update } });
          }
        },
        async ask(toolCall) {
          const options = ['allow_always', 'allow_once', 'reject_once'].map((kind) => ({
            kind,
            name: kind,
            optionId: kind,
          }));
          write({
            id: 'ask',
            method: 'session/request_permission',
            params: { sessionId, options, toolCall: { toolCallId: '1', ...toolCall } },
          });
          return (await once(events, 'answer'))[0];
        },
      });
      return { stopReason: end?.stopReason ?? 'end_turn' };
    },
  };
  createInterface({ input: process.stdin }).on('line', async (line) => {
    const { id, method, params, result } = JSON.parse(line);
    if (!method) return events.emit('answer', result);
    try {
      const result = await methods[method](params);
      if (id !== undefined) write({ id, result });
    } catch (error) {
      write({ id, error: { code: -32603, message: error.message } });
    }
  });
}

process.on('SIGUSR2', () => events.emit('go'));
note({ started: process.pid, token: BRIDGE_TOKEN });
if (FAIL_IF_EXISTS && existsSync(FAIL_IF_EXISTS)) {
  console.error(readFileSync(FAIL_IF_EXISTS, 'utf8'), process.env.OPENAI_API_KEY ?? '');
  process.exit(3);
}
await { acp, terminal, claude, attached }[process.argv[2]]();
