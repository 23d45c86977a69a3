import { setTimeout as sleep } from 'node:timers/promises';
import type { HookAnswer } from '../../../core/ports/hooks.ts';

const RETRY_MS = 250;
const MAX_REFUSALS = 20;

const UNREACHED: HookAnswer = {
  kind: 'permission',
  allow: false,
  reason: 'Denied, because bridged could not be reached. Try again shortly.',
};

type Body = Record<string, unknown>;
type Reply = { status: number; body: Body } | { refused: boolean };

const { BRIDGE_URL, BRIDGE_TOKEN } = process.env;

function post(agent: string, payload: unknown): Promise<Reply> {
  const headers = { authorization: `Bearer ${BRIDGE_TOKEN}` };
  return fetch(`${BRIDGE_URL}/hooks/${agent}`, { method: 'POST', headers, body: JSON.stringify(payload) })
    .then(async (response) => ({ status: response.status, body: (await response.json()) as Body }))
    .catch((error) => ({ refused: /refused/i.test(error.cause?.code ?? error.code) }));
}

/** Posts an event once. Returns the daemon's answer, or an empty one on any failure. */
export async function report(agent: string, payload: unknown): Promise<Body> {
  const reply = await post(agent, payload);
  return 'status' in reply && reply.status === 200 ? reply.body : {};
}

/**
 * Posts a permission request until it is answered, through a restart of the daemon too. Returns a denial, in the format
 * of `write`, if the daemon rejects the request or was never reached.
 */
export async function askPermission(
  agent: string,
  payload: unknown,
  write: (answer: HookAnswer) => object,
): Promise<Body> {
  for (let refusalsLeft = MAX_REFUSALS; refusalsLeft > 0; await sleep(RETRY_MS)) {
    const reply = await post(agent, payload);
    if ('status' in reply) {
      if (reply.status >= 400 && reply.status < 429) break;
      if (reply.status === 200 && !reply.body.pending) return reply.body;
    }
    refusalsLeft = 'refused' in reply && reply.refused ? refusalsLeft - 1 : Number.POSITIVE_INFINITY;
  }
  return { ...write(UNREACHED) };
}
