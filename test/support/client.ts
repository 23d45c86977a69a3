import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { expect, onTestFinished } from 'vitest';

/** A REST client. `url` is a function, since a restart may move the daemon. */
export function restClient(url, token) {
  async function request(method, path, body, { headers, signal } = {}) {
    const response = await fetch(url() + path, {
      method,
      signal,
      headers: { ...(token && { authorization: `Bearer ${token}` }), 'content-type': 'application/json', ...headers },
      body: body === undefined || typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body),
    });
    const text = await response.text();
    return { status: response.status, body: text ? JSON.parse(text) : undefined };
  }
  const ok = async (pending) => {
    const { status, body } = await pending;
    if (status >= 300) throw new Error(`${status}: ${JSON.stringify(body)}`);
    return body;
  };
  const api = {
    request,
    get: (path, options) => request('GET', path, undefined, options),
    post: (path, body, options) => request('POST', path, body, options),
    as: (other) => restClient(url, other),
    spawn: (tier, more) => ok(api.post('/workers', { tier, ...more })),
    stop: (session) => request('DELETE', `/workers/${encodeURIComponent(session)}`),
    send: (session, message, more) =>
      ok(api.post(`/sessions/${encodeURIComponent(session)}/messages`, { message, ...more })),
    queue: async (session, message, more) => (await api.send(session, message, { wait_s: 0, ...more })).task_id,
    delegate: (target, task, more) => ok(api.post('/delegations', { target, task, ...more })),
    answer: (task, more) => ok(api.post(`/tasks/${task.task_id}/answer`, { question_id: task.question.id, ...more })),
    /** Denies every permission that a task asks for, and gives its end and what it asked. */
    async denyAll(first) {
      const asked = [];
      let task = first;
      for (; task.question; task = await api.answer(task, { allow: false })) asked.push(task.question.text);
      return { ...task, asked };
    },
    task: (id) => ok(api.get(`/tasks/${id}`)),
    end: (id) => ok(api.get(`/tasks/${id}?wait_s=50`)),
    cancel: (id) => ok(api.post(`/tasks/${id}/cancel`)),
    reply: (id, result, more) => api.post(`/tasks/${id}/reply`, { result, ...more }),
    session: (session) => ok(api.get(`/sessions/${encodeURIComponent(session)}/status`)),
    /** One line of /metrics, by all that stands before its value. */
    async metric(name) {
      const text = await (await fetch(`${url()}/metrics`, { headers: { authorization: `Bearer ${token}` } })).text();
      return Number(
        text
          .split('\n')
          .find((line) => line.startsWith(`bridged_${name} `))
          ?.split(' ')
          .at(-1),
      );
    },
    /** Follows /events, and gathers what comes. */
    async events(query = '', headers = {}) {
      const hangUp = new AbortController();
      onTestFinished(() => hangUp.abort());
      const response = await fetch(`${url()}/events${query}`, {
        headers: { authorization: `Bearer ${token}`, ...headers },
        signal: hangUp.signal,
      });
      let text = '';
      const gathering = new WritableStream({
        write(chunk) {
          text += chunk;
        },
      });
      const ended = response.body
        .pipeThrough(new TextDecoderStream())
        .pipeTo(gathering)
        .catch(() => {});
      const frames = () => [...text.matchAll(/^id: (.*)\nevent: (.*)\ndata: (.*)\n\n/gm)];
      const seen = () => frames().map(([, id, event, data]) => ({ id, event, ...JSON.parse(data) }));
      return { seen, ended, text: () => text, close: () => hangUp.abort() };
    },
    inbox: () => ok(api.get('/inbox?wait_s=20')),
    reachesPhase: (id, phase) => expect.poll(async () => (await api.task(id)).phase).toBe(phase),
    reachesState: (session, state) => expect.poll(async () => (await api.session(session)).state).toBe(state),
  };
  return api;
}

export async function mcpClient(url, token, options = {}) {
  const client = new Client({ name: 'test', version: '1' }, options);
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }));
  onTestFinished(() => client.close());
  return client;
}

export const MODERN = { versionNegotiation: { mode: 'auto' } };

export const refusal = (status, code, message = /./) => ({
  status,
  body: { error: expect.objectContaining({ code, message: expect.stringMatching(message) }) },
});
