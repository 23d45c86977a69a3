// The demo's worker. It has no model, and knows one fix.
import { readFileSync, writeFileSync } from 'node:fs';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';

const { BRIDGE_URL, BRIDGE_TOKEN } = process.env;

async function work(prompt) {
  const [, id] = /task ([\w-]+)/.exec(prompt);
  writeFileSync('rate.mjs', readFileSync('rate.mjs', 'utf8').replace('count <= LIMIT', 'count < LIMIT'));
  await fetch(`${BRIDGE_URL}/tasks/${id}/reply`, {
    method: 'POST',
    headers: { authorization: `Bearer ${BRIDGE_TOKEN}` },
    body: JSON.stringify({ result: 'allow() now stops at the limit.' }),
  });
}

acp
  .agent({ name: 'fixer' })
  .onRequest('initialize', () => ({ protocolVersion: acp.PROTOCOL_VERSION }))
  .onRequest('session/new', () => ({ sessionId: crypto.randomUUID() }))
  .onRequest('session/prompt', async ({ params }) => {
    await work(params.prompt[0].text);
    return { stopReason: 'end_turn' };
  })
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
