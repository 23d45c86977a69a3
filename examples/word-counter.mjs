// A whole `custom` worker for the headless host. It speaks ACP on its standard streams, and counts each task's words.
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';

const { BRIDGE_URL, BRIDGE_TOKEN } = process.env;
const headers = { authorization: `Bearer ${BRIDGE_TOKEN}` };

async function work(prompt) {
  const [, id] = /task ([\w-]+)/.exec(prompt);
  const { message } = await (await fetch(`${BRIDGE_URL}/tasks/${id}`, { headers })).json();
  const body = JSON.stringify({ result: `${message.trim().split(/\s+/).length} words` });
  await fetch(`${BRIDGE_URL}/tasks/${id}/reply`, { method: 'POST', headers, body });
}

acp
  .agent({ name: 'word-counter' })
  .onRequest('initialize', () => ({ protocolVersion: acp.PROTOCOL_VERSION }))
  .onRequest('session/new', () => ({ sessionId: crypto.randomUUID() }))
  .onRequest('session/prompt', async ({ params }) => {
    await work(params.prompt[0].text);
    return { stopReason: 'end_turn' };
  })
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
