import type { IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { HookAnswer } from '../../../core/ports/hooks.ts';
import { lookUp } from '../../paths.ts';
import { writeAnswer } from '../hook-answer.ts';

const RETRY_MS = 250;
const MAX_REFUSALS = 20;

const UNREACHED = 'Denied, because bridged could not be reached. Try again shortly.';

/** For a reply that the model gave in one answer with an earlier tool call, whose result then brought news. */
export const REPLIED_BEFORE_NEWS = 'Your reply was not sent, because news of your task has just come. Read that first.';

type Body = Record<string, unknown>;
type Reply = { status: number; body: Body } | { refused: boolean };

const { BRIDGE_URL, BRIDGE_TOKEN } = process.env;

/** Not with `fetch`: a hook is a new process each time, and loading `fetch` takes longer than all else that it does. */
async function post(agent: string, payload: unknown): Promise<Reply> {
  const { request } = await (BRIDGE_URL?.startsWith('https:') ? import('node:https') : import('node:http'));
  const options = { method: 'POST', headers: { authorization: `Bearer ${BRIDGE_TOKEN}` }, agent: false };
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) =>
      request(`${BRIDGE_URL}/hooks/${agent}`, options, resolve).on('error', reject).end(JSON.stringify(payload)),
    );
    return { status: response.statusCode ?? 0, body: (await json(response)) as Body };
  } catch (error) {
    return { refused: (error as NodeJS.ErrnoException).code === 'ECONNREFUSED' };
  }
}

/** Posts an event once. Returns the daemon's answer, or an empty one on any failure. */
export async function report(agent: string, payload: unknown): Promise<Body> {
  const reply = await post(agent, payload);
  return 'status' in reply && reply.status === 200 ? reply.body : {};
}

/** The daemon may be on another machine, so it asks what is at the paths that it needs. */
async function postWithFiles(agent: string, payload: object): Promise<Reply> {
  const reply = await post(agent, { ...payload, canLookUp: true });
  const paths = 'body' in reply && (reply.body.lookUp as string[] | undefined);
  return paths ? post(agent, { ...payload, files: await lookUp(paths) }) : reply;
}

/**
 * Posts a permission request until it is answered, through a restart of the daemon too. Returns a denial, in the format
 * of `write`, if the daemon rejects the request or was never reached.
 */
export async function askPermission(
  agent: string,
  payload: object,
  write: (answer: HookAnswer) => object,
): Promise<Body> {
  for (let refusalsLeft = MAX_REFUSALS; refusalsLeft > 0; await sleep(RETRY_MS)) {
    const reply = await postWithFiles(agent, payload);
    if ('status' in reply) {
      if (reply.status >= 400 && reply.status < 429) break;
      if (reply.status === 200 && !reply.body.pending) return reply.body;
    }
    refusalsLeft = 'refused' in reply && reply.refused ? refusalsLeft - 1 : Number.POSITIVE_INFINITY;
  }
  return { ...write({ kind: 'permission', allow: false, reason: UNREACHED }) };
}

/** Posts a PreToolUse event of a tier with denials. The tool is blocked unless the daemon has checked it. */
export function checkTool(agent: string, event: { tool_name?: string }): Promise<Body> {
  if (event.tool_name?.startsWith('mcp__bridge__')) return report(agent, event);
  return askPermission(agent, event, () => writeAnswer({ kind: 'block', reason: UNREACHED }));
}
