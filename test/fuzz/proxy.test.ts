import fc from 'fast-check';
import { expect, test } from 'vitest';
import { cappedDaemon, fuzz } from '../support/fuzz/daemon.ts';
import { damage, damaged, jsonOf, orNearly, seldom } from '../support/fuzz/values.ts';
import { APIS } from '../support/model-apis.ts';
import { propertyTimeout } from '../support/property.ts';
import { CHAT, gatewayIn, holdingWorker, MESSAGES, proxiedTier, RESPONSES } from '../support/proxied.ts';
import { sandbox } from '../support/sandbox.ts';

const schema = { type: 'object', properties: { path: { type: 'string' } } };
const REQUESTS = {
  [CHAT]: {
    tools: [{ type: 'function', function: { name: 'read', parameters: schema } }],
    messages: [
      { role: 'user', content: 'Hi' },
      { role: 'assistant', tool_calls: [{ id: 'a', type: 'function', function: { name: 'read', arguments: '{}' } }] },
      { role: 'tool', tool_call_id: 'a', content: 'text' },
    ],
  },
  [MESSAGES]: {
    max_tokens: 100,
    system: [{ type: 'text', text: 'Be brief.' }],
    tools: [{ name: 'read', input_schema: schema }],
    messages: [
      { role: 'user', content: 'Hi' },
      { role: 'assistant', content: [{ type: 'tool_use', id: 'a', name: 'read', input: {} }] },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'a', content: 'text' }] },
    ],
  },
  [RESPONSES]: {
    instructions: 'Be brief.',
    tools: [{ type: 'function', name: 'read', parameters: schema }],
    input: [
      { type: 'message', role: 'user', content: [{ type: 'input_text', text: 'Hi' }] },
      { type: 'function_call', call_id: 'a', name: 'read', arguments: '{}' },
      { type: 'function_call_output', call_id: 'a', output: 'text' },
    ],
  },
};

const STEP = { text: 'Hello.', tool: 'read', input: { path: 'a' } };
const eventsOf = (route) =>
  APIS[route].events(STEP, 'id', { model: 'm' }).flatMap((event) => JSON.parse(`[${/\{.*\}$/.exec(event) ?? ''}]`));

const callsOf = (route, spoken) =>
  fc.record({
    route: fc.constant(route),
    body: orNearly(fc.boolean().map((stream) => ({ model: 'm', stream, ...REQUESTS[route] }))),
    bodyHarm: seldom(damage),
    status: seldom(fc.constantFrom(302, 400, 404, 429, 500)),
    events: orNearly(fc.constant(eventsOf(spoken ?? route))),
    answerHarm: seldom(damage),
  });

test.each([
  ['passed through', undefined],
  ['translated', CHAT],
])(
  '%s, no request of a worker and no answer of a gateway harms the daemon',
  { timeout: propertyTimeout },
  async (_, spoken) => {
    const box = sandbox();
    let next;
    const gateway = await gatewayIn(box, (response) => {
      const stream = [next.events].flat().map((event) => `data: ${jsonOf(event)}\n\n`);
      response.writeHead(next.status ?? 200, { 'content-type': 'text/event-stream', 'retry-after-ms': '1' });
      response.end(damaged(`${stream.join('')}data: [DONE]\n\n`, next.answerHarm));
    });
    const tier = proxiedTier(box, gateway, { token_env: undefined, api: spoken && 'chat', retry_for: '1ms' });
    const daemon = await cappedDaemon({ default_tier: 't', tiers: { t: tier } }, box);
    const statuses = new Set();
    const calls = fc.oneof(...[CHAT, MESSAGES, RESPONSES].map((route) => callsOf(route, spoken)));
    await fuzz(fc.array(calls, { minLength: 40, maxLength: 40 }), [5, 200], async (batch) => {
      const worker = await holdingWorker(daemon, box);
      for (next of batch) {
        const { status, text } = await worker.ask(next.route, String(damaged(jsonOf(next.body), next.bodyHarm)));
        expect(text, JSON.stringify(next)).not.toContain('could not handle');
        statuses.add(status);
      }
      await daemon.expectWell();
    });
    expect([...statuses]).toEqual(expect.arrayContaining([200, 400]));
  },
);
