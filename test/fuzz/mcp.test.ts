import fc from 'fast-check';
import { expect, test } from 'vitest';
import { cappedDaemon, fuzz, scene } from '../support/fuzz/daemon.ts';
import { expectSound, lineOf, MODERN_VERSION, messages, TOOL_SCHEMAS } from '../support/fuzz/rpc.ts';
import { mostly } from '../support/fuzz/values.ts';
import { propertyTimeout } from '../support/property.ts';

const role = mostly(fc.constant('owner'), fc.constant('worker'), 3);
const calls = fc
  .constantFrom('legacy', 'modern')
  .chain((era) => fc.record({ era: fc.constant(era), role, message: messages(era) }));

function modernHeaders({ method, params }) {
  const routing = { 'mcp-method': method, 'mcp-name': params?.name ?? params?.taskId ?? params?.uri };
  const fit = Object.entries(routing).filter(([, value]) => typeof value === 'string' && /^[!-~]{1,300}$/.test(value));
  return { 'mcp-protocol-version': MODERN_VERSION, ...Object.fromEntries(fit) };
}

test('MCP over HTTP answers valid, nearly valid and junk calls of both eras', {
  timeout: propertyTimeout,
}, async () => {
  const daemon = await cappedDaemon();
  const served = new Set();
  await fuzz(fc.array(calls, { minLength: 12, maxLength: 12 }), [20, 300], async (sequence) => {
    const { tokens, names } = await scene(daemon);
    for (const { era, role, message } of sequence) {
      const body = lineOf(message, names, daemon.box.project);
      const headers = {
        authorization: `Bearer ${tokens[role]}`,
        'content-type': 'application/json',
        accept: 'application/json, text/event-stream',
        ...(era === 'modern' && modernHeaders(JSON.parse(body) ?? {})),
      };
      const response = await fetch(`${daemon.url}/mcp`, { method: 'POST', headers, body });
      const text = await response.text();
      expect(response.status, `${body.slice(0, 1000)} got ${text}`).toBeLessThan(500);
      // A notification has no answer, and a worker that the case has stopped is turned away before MCP.
      if (response.status === 202 || response.status === 401) continue;
      const answer = JSON.parse(
        text.startsWith('{')
          ? text
          : text
              .split('\n')
              .findLast((line) => line.startsWith('data: '))
              .slice(6),
      );
      expectSound(answer, body);
      if (answer.result?.content && !answer.result.isError) served.add(message.params.name);
    }
    await daemon.expectWell();
  });
  expect(served.size).toBeGreaterThan(TOOL_SCHEMAS.size / 2);
});
