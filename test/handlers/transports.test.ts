import { describe, expect, test } from 'vitest';
import { bridgeWithTask } from '../support/bridge.ts';
import { MODERN } from '../support/client.ts';
import { OWNER_TOKEN } from '../support/sandbox.ts';

const query = (fields) => `?${new URLSearchParams(fields)}`;

/** Each tool's REST twin. */
const ROUTES = {
  bridge_send: ({ session = 'default', ...body }) => ['POST', `/sessions/${session}/messages`, body],
  bridge_reply: ({ task_id, ...body }) => ['POST', `/tasks/${task_id}/reply`, body],
  bridge_wait: (body) => ['POST', '/tasks/wait', body],
  bridge_cancel: ({ task_id }) => ['POST', `/tasks/${task_id}/cancel`],
  bridge_spawn: (body) => ['POST', '/workers', body],
  bridge_stop: ({ session }) => ['DELETE', `/workers/${session}`],
  bridge_status({ task_id, session, ...rest }) {
    return ['GET', (task_id ? `/tasks/${task_id}` : session ? `/sessions/${session}/status` : '/tasks') + query(rest)];
  },
};

const viaMcp = (options) => async (bridge, token, name, input, status) => {
  const result = await (await bridge.mcp(token, options)).callTool({ name, arguments: input });
  expect(Boolean(result.isError)).toBe(status >= 400);
  expect(JSON.parse(result.content[0].text)).toEqual(result.structuredContent);
  return status === 204 ? undefined : result.structuredContent;
};

const DOORS = {
  async REST(bridge, token, name, input, status) {
    const answer = await bridge.as(token).request(...ROUTES[name](input));
    expect(answer.status).toBe(status);
    return answer.body;
  },
  'MCP with a handshake': viaMcp({}),
  'MCP 2026-07-28': viaMcp(MODERN),
};

const time = expect.stringMatching(/^\d{4}-.*Z$/);
const task = (w, fields) => ({ task_id: w.id, session: w.session, tier: 'remote', created_at: time, ...fields });
const WORKING = { outcome: 'working', status: 'running', phase: 'running' };
const ENDED = { finished_at: time, usage: { seconds: expect.any(Number) } };
const REPLIED = { outcome: 'replied', status: 'done', phase: 'done', ...ENDED };
const error =
  (code, message = /./) =>
  () => ({ error: expect.objectContaining({ code, message: expect.stringMatching(message) }) });
const replied = (w) => w.worker.reply(w.id, 'the result', { data: { n: 1 } });
const nested = (depth) => (depth ? { a: nested(depth - 1) } : 1);

// Every case starts with one attached worker that has one task in hand: [what, caller, tool, input, status, answer, set-up].
// biome-ignore format: a table
const CASES = [
  ['send queues', 'owner', 'bridge_send', (w) => ({ session: w.session, message: 'm', wait_s: 0 }), 202,
    (w) => task(w, { task_id: expect.any(String), outcome: 'queued', status: 'queued', phase: 'queued' })],
  ['a retried send gives the first task', 'owner', 'bridge_send', (w) => ({ session: w.session, message: 'the task', request_id: 'r' }), 200,
    (w) => task(w, { ...REPLIED, result: 'the result', data: { n: 1 } }), replied],
  ['a retry with other input', 'owner', 'bridge_send', (w) => ({ session: w.session, message: 'other', request_id: 'r' }), 409, error('conflict')],
  ['send to nobody', 'owner', 'bridge_send', () => ({ session: 'nobody', message: 'm' }), 404, error('unknown_session', /nobody/)],
  ['send with no default tier', 'owner', 'bridge_send', () => ({ message: 'm' }), 404, error('unknown_tier', /no default/)],
  ['send with no message', 'owner', 'bridge_send', () => ({}), 400, error('invalid_request', /`message` is missing/)],
  ['send an empty message', 'owner', 'bridge_send', () => ({ message: '' }), 400, error('invalid_request', /`message`/)],
  ['send a number', 'owner', 'bridge_send', () => ({ message: 5 }), 400, error('invalid_request', /`message`.*string/)],
  ['send with a misspelt field', 'owner', 'bridge_send', () => ({ message: 'm', wait: 1 }), 400, error('invalid_request', /`wait` is not a field/)],
  ['send with too long a wait', 'owner', 'bridge_send', () => ({ message: 'm', wait_s: 3601 }), 400, error('invalid_request', /`wait_s`.*<=(280|3600) /)],
  ['a worker cannot send', 'worker', 'bridge_send', () => ({ message: 'm' }), 403, error('forbidden')],

  ['reply', 'worker', 'bridge_reply', (w) => ({ task_id: w.id, result: 'r' }), 200, (w) => task(w, REPLIED)],
  ['reply that it failed', 'worker', 'bridge_reply', (w) => ({ task_id: w.id, result: 'r', status: 'failed' }), 200,
    (w) => task(w, { outcome: 'failed', status: 'error', phase: 'failed', ...ENDED, ...error('worker_failed')() })],
  ['reply with JSON at the depth limit', 'worker', 'bridge_reply', (w) => ({ task_id: w.id, result: 'r', data: nested(63) }), 200, (w) => task(w, REPLIED)],
  ['reply with JSON over it', 'worker', 'bridge_reply', (w) => ({ task_id: w.id, result: 'r', data: nested(64) }), 400, error('invalid_request', /64 levels/)],
  ['reply with a list as data', 'worker', 'bridge_reply', (w) => ({ task_id: w.id, result: 'r', data: [] }), 400, error('invalid_request', /`data`/)],
  ['reply to an unknown task', 'worker', 'bridge_reply', () => ({ task_id: 'none', result: 'r' }), 404, error('unknown_task')],
  ["reply to another worker's task", 'stranger', 'bridge_reply', (w) => ({ task_id: w.id, result: 'r' }), 403, error('forbidden')],

  ['status of a task', 'owner', 'bridge_status', (w) => ({ task_id: w.id }), 202, (w) => task(w, WORKING)],
  ['status gives its worker the text', 'worker', 'bridge_status', (w) => ({ task_id: w.id }), 202, (w) => task(w, { ...WORKING, message: 'the task' })],
  ['status of a page', 'owner', 'bridge_status', (w) => ({ task_id: w.id, offset: 4, limit: 3 }), 200,
    (w) => task(w, { ...REPLIED, result: 'res', data: { n: 1 }, next_offset: 7 }), replied],
  ['status of a session', 'owner', 'bridge_status', (w) => ({ session: w.session }), 200,
    (w) => ({ session: w.session, tier: 'remote', host: 'attached', runner: 'local', state: 'busy', queued: 0, current_task: w.id, guarded: false, created_at: time })],
  ['status of all that is unread', 'owner', 'bridge_status', () => ({}), 200, (w) => ({ tasks: [task(w, { ...REPLIED, usage: undefined, title: 'the task' })] }), replied],
  ["a worker's list is its own task", 'worker', 'bridge_status', () => ({}), 200, (w) => ({ tasks: [task(w, { ...WORKING, message: 'the task' })] })],
  ["another worker's list is empty", 'stranger', 'bridge_status', () => ({}), 200, () => ({ tasks: [] })],
  ["status of another worker's task", 'stranger', 'bridge_status', (w) => ({ task_id: w.id }), 403, error('forbidden')],
  ["status of another worker's session", 'stranger', 'bridge_status', (w) => ({ session: w.session }), 403, error('forbidden')],
  ['status of an unknown task', 'owner', 'bridge_status', () => ({ task_id: 'none' }), 404, error('unknown_task')],
  ['status with a bad offset', 'owner', 'bridge_status', (w) => ({ task_id: w.id, offset: 'x' }), 400, error('invalid_request', /`offset`/)],

  ['wait runs out', 'owner', 'bridge_wait', (w) => ({ task_ids: [w.id], wait_s: 0.01 }), 200, (w) => ({ tasks: [task(w, WORKING)] })],
  ['wait gives the result', 'owner', 'bridge_wait', (w) => ({ task_ids: [w.id, w.id], mode: 'all' }), 200,
    (w) => ({ tasks: [task(w, { ...REPLIED, result: 'the result', data: { n: 1 } })] }), replied],
  ['wait for nothing', 'owner', 'bridge_wait', () => ({ task_ids: [] }), 400, error('invalid_request', /`task_ids`/)],
  ['wait for an unknown task', 'owner', 'bridge_wait', (w) => ({ task_ids: [w.id, 'none'] }), 404, error('unknown_task', /none/)],

  ['cancel', 'owner', 'bridge_cancel', (w) => ({ task_id: w.id }), 200,
    (w) => task(w, { outcome: 'cancelled', status: 'cancelled', phase: 'cancelled', ...ENDED })],
  ['cancel an unknown task', 'owner', 'bridge_cancel', () => ({ task_id: 'none' }), 404, error('unknown_task')],
  ['a worker cannot cancel', 'stranger', 'bridge_cancel', (w) => ({ task_id: w.id }), 403, error('forbidden')],

  ['spawn', 'owner', 'bridge_spawn', () => ({ tier: 'remote', name: 'mine' }), 201,
    () => ({ session: 'mine', tier: 'remote', host: 'attached', runner: 'local', state: 'idle', queued: 0, guarded: false, created_at: time, token: expect.any(String) })],
  ['spawn under a name in use', 'owner', 'bridge_spawn', (w) => ({ tier: 'remote', name: w.session }), 409, error('conflict')],
  ['spawn under a bad name', 'owner', 'bridge_spawn', () => ({ tier: 'remote', name: '../x' }), 400, error('invalid_request', /`name`/)],
  ['spawn an unknown tier', 'owner', 'bridge_spawn', () => ({ tier: 'constructor' }), 404, error('unknown_tier')],
  ['spawn with no gateway', 'owner', 'bridge_spawn', () => ({ tier: 'unguarded' }), 403, error('subscription_boundary', /no base_url/)],
  ['spawn in a missing folder', 'owner', 'bridge_spawn', () => ({ tier: 'absent', cwd: 'nowhere' }), 400, error('invalid_request', /nowhere" does not exist/)],
  ['spawn a missing agent', 'owner', 'bridge_spawn', () => ({ tier: 'absent' }), 422, error('agent_missing', /npm install -g @agentclientprotocol\/claude-agent-acp/)],
  ['a worker cannot spawn', 'worker', 'bridge_spawn', () => ({ tier: 'remote' }), 403, error('forbidden')],

  ['stop', 'owner', 'bridge_stop', (w) => ({ session: w.session }), 204, () => undefined],
  ['stop nobody', 'owner', 'bridge_stop', () => ({ session: 'nobody' }), 404, error('unknown_session')],
  ['a worker cannot stop', 'worker', 'bridge_stop', (w) => ({ session: w.session }), 403, error('forbidden')],
];

const tiers = {
  remote: { host: 'attached' },
  unguarded: { host: 'headless' },
  absent: { host: 'headless', base_url: 'http://127.0.0.1:9', env: { PATH: '/nowhere' } },
};

describe.each(Object.entries(DOORS))('%s', (_, call) => {
  test.for(CASES)('%s', async ([, caller, tool, input, status, expected, setUp]) => {
    const { bridge, worker, id } = await bridgeWithTask({ tiers }, { request_id: 'r' });
    const world = { id, worker, session: worker.name };
    await setUp?.(world);
    const token =
      caller === 'stranger' ? (await bridge.attach()).token : { owner: OWNER_TOKEN, worker: worker.token }[caller];
    expect(await call(bridge, token, tool, input(world), status)).toEqual(expected(world));
  });
});
