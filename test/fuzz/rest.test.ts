import { once } from 'node:events';
import { connect } from 'node:net';
import { Validator } from '@cfworker/json-schema';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { cappedDaemon, confined, fuzz, impatient, KNOWN, scene } from '../support/fuzz/daemon.ts';
import { damage, damaged, jsonOf, mostly, orNearly, seldom, valid } from '../support/fuzz/values.ts';
import { expectAsDocumented, OPERATIONS } from '../support/openapi.ts';
import { propertyTimeout } from '../support/property.ts';
import { OWNER_TOKEN } from '../support/sandbox.ts';

const bodySchema = ({ requestBody }) => requestBody?.content['application/json'].schema;

function parameterSchema({ parameters = [] }, place) {
  const entries = parameters.filter((one) => one.in === place).map(({ name, schema }) => [name, schema]);
  return {
    type: 'object',
    properties: Object.fromEntries(entries),
    required: place === 'path' ? entries.map(([name]) => name) : [],
  };
}

const headerValue = fc.string({
  unit: fc
    .integer({ min: 0x20, max: 0xff })
    .filter((code) => code !== 0x7f)
    .map(String.fromCharCode),
  size: 'medium',
});

function callsOf(operation) {
  const query = valid(parameterSchema(operation, 'query'), KNOWN);
  const roles = ['owner', 'worker'].filter((role) => operation.description?.includes(role) ?? true);
  return fc.record({
    id: fc.constant(operation.operationId),
    role: mostly(fc.constantFrom(...roles), fc.constantFrom('owner', 'worker')),
    path: valid(parameterSchema(operation, 'path'), KNOWN),
    query: mostly(query, orNearly(query), operation.method === 'GET' ? 1 : 9),
    body: bodySchema(operation) ? orNearly(valid(bodySchema(operation), KNOWN)) : fc.constant(undefined),
    harm: seldom(damage),
    headers: seldom(
      fc.dictionary(fc.constantFrom('idempotency-key', 'last-event-id', 'content-type', 'origin'), headerValue),
    ),
  });
}

function inUrl(value, names) {
  const word = typeof value === 'string' ? (Object.hasOwn(names, value) ? names[value] : value) : JSON.stringify(value);
  return encodeURIComponent(word.toWellFormed());
}

function targetOf(operation, { path, query }, names) {
  // A URL's parser would take these out of the path, and the call would go to another route.
  const filled = operation.path.replace(/\{(\w+)\}/g, (_, name) => inUrl(path[name], names).replace(/^\.{0,2}$/, '-'));
  const fields = impatient({ ...(typeof query === 'object' && query) }, parameterSchema(operation, 'query'));
  return `${filled}?${Object.entries(fields)
    .map((pair) => pair.map((part) => inUrl(part, names)).join('='))
    .join('&')}`;
}

test('every route answers valid, nearly valid and junk calls as the document says', {
  timeout: propertyTimeout,
}, async () => {
  const daemon = await cappedDaemon();
  const served = new Set();
  const calls = fc.array(fc.oneof(...OPERATIONS.map(callsOf)), { minLength: 12, maxLength: 12 });
  await fuzz(calls, [120, 400], async (sequence) => {
    const { tokens, names } = await scene(daemon);
    for (const given of sequence) {
      const call = { ...given, ...confined({ query: given.query, body: given.body }, daemon.box.project) };
      const operation = OPERATIONS.find(({ operationId }) => operationId === call.id);
      const json = call.body === undefined ? undefined : jsonOf(impatient(call.body, bodySchema(operation)), names);
      // Damage could make another wait or another path of one that has been made safe.
      const harm = call.harm && { ...call.harm, put: Buffer.of(...call.harm.put, 0) };
      const target = targetOf(operation, call, names);
      const response = await fetch(daemon.url + target, {
        method: operation.method,
        headers: { ...call.headers, authorization: `Bearer ${tokens[call.role]}` },
        body: json && damaged(json, harm),
      });
      const about = `${operation.method} ${target} ${json?.slice(0, 500)}`;
      expect(response.status, `${about} ${response.ok || (await response.clone().text())}`).toBeLessThan(500);
      await expectAsDocumented(operation, response);
      await (call.id === 'events' ? response.body.cancel() : response.arrayBuffer());
      if (!response.ok) continue;
      served.add(call.id);
      const isComplete =
        !json || target.at(-1) !== '?' || new Validator(bodySchema(operation)).validate(JSON.parse(json)).valid;
      expect(isComplete, `${about} was taken, against the document`).toBe(true);
    }
    await daemon.expectWell();
  });
  expect(served.size).toBeGreaterThan(OPERATIONS.length * 0.75);
});

const BODY = '{"task_ids":["none"],"wait_s":0}';
const head = (line) => `${line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${OWNER_TOKEN}\r\n`;
const REQUESTS = [
  'POST /tasks/wait',
  'POST /mcp',
  'GET /tasks/%E2%82%AC?limit=1',
  'HEAD /ui',
  'GET http://localhost/healthz',
].flatMap((line) => [
  `${head(line)}Content-Length: ${BODY.length}\r\n\r\n${BODY}`,
  `${head(line)}Transfer-Encoding: chunked\r\n\r\n${BODY.length.toString(16)}\r\n${BODY}\r\n0\r\n\r\n`,
]);

test('HTTP that is damaged or cut short costs only its own connection', { timeout: propertyTimeout }, async () => {
  const daemon = await cappedDaemon();
  const { hostname, port } = new URL(daemon.url);
  const requests = fc.array(fc.tuple(fc.constantFrom(...REQUESTS), damage), { minLength: 20, maxLength: 20 });
  await fuzz(requests, [10, 300], async (batch) => {
    for (const [request, harm] of batch) {
      const heard = [];
      const socket = connect(port, hostname).on('data', (data) => heard.push(data));
      await once(socket.end(damaged(request, harm)), 'close').catch(() => {});
      expect(Buffer.concat(heard).toString(), damaged(request, harm).toString()).not.toMatch(/^HTTP\/1.1 5/m);
    }
    await daemon.expectWell();
  });
});
