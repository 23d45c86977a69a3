import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ATTACHED, startBridge } from '../support/bridge.ts';
import { suiteNeeding } from '../support/needs.ts';
import { OWNER_TOKEN } from '../support/sandbox.ts';
import { BUN, CONFORMANCE, notInstalled } from './programs.ts';

// Each scenario, with the number of checks that pass, and each check that does not, with what it lacks.
// biome-ignore format: a table
const GENERIC = {
  '2025-11-25': {
    'server-initialize': [2],
    ping: [2],
    'tools-list': [3],
    'resources-list': [2],
    'dns-rebinding-protection': [2],
  },
  '2026-07-28': {
    'tools-list': [4],
    'resources-list': [2],
    'sep-2164-resource-not-found': [4],
    'dns-rebinding-protection': [2],
    'http-header-validation': [14],
    'server-sse-multiple-streams': [2],
    'input-required-result-unsupported-methods': [2],
    caching: [6, { 'sep-2549-prompts-list-caching-hints': 'prompts/list' }],
    'server-stateless': [24, {
      'sep-2575-server-rejects-undeclared-capability': 'test_missing_capability',
      'sep-2575-missing-capability-http-400': 'test_missing_capability',
      'sep-2575-http-server-no-independent-requests-on-stream': 'test_streaming_elicitation',
      'sep-2575-server-no-log-without-loglevel': 'test_logging_tool',
    }],
  },
};

// biome-ignore format: a table
const TASKS_EXTENSION = {
  'tasks-capability-negotiation': [3, {
    'sep-2663-server-rejects-undeclared-client': 'slow_compute',
    'tasks-per-request-meta-opt-in': 'slow_compute',
  }],
  'tasks-dispatch-and-envelope': [4, {
    'tasks-server-directed-creation-no-hint': 'failing_job',
    'sep-2663-legacy-task-param-ignored': 'greet',
    'tasks-immediate-result-shortcut': 'slow_compute',
    'tasks-result-type-complete-on-non-task-responses': 'greet',
    'sep-2663-durable-create-strong-consistency': 'slow_compute',
  }],
  'tasks-request-headers': [2, {
    'tasks-headers-tolerate-mcp-method-on-tools-call': 'greet',
    'sep-2663-routing-headers-accepted-on-tasks-get': 'slow_compute',
    'sep-2663-server-rejects-mismatched-mcp-name-on-tasks-get': 'fixture',
  }],
};

const NEED_FIXTURES =
  /^(tools-call|resources-(read|templates)|elicitation|input-required|json-schema|http-custom-header)-/;
const NEED_A_CAPABILITY = /^(logging|completion|prompts)-|^resources-(un)?subscribe$/;
const NEED_A_SESSION = /^server-(session-lifecycle|sse-polling|sse-multiple-streams)$/;

/** The suite cannot send a token. Every header of its own, Host and Origin too, goes through as it is. */
async function withToken({ box, url }) {
  const proxy = createServer((asked, answer) => {
    const headers = [...asked.rawHeaders, 'Authorization', `Bearer ${OWNER_TOKEN}`];
    const { hostname, port } = new URL(url());
    const passed = request(
      { hostname, port, path: asked.url, method: asked.method, headers, agent: false },
      (response) => {
        answer.writeHead(response.statusCode, response.rawHeaders).flushHeaders();
        response.pipe(answer);
      },
    );
    asked.pipe(passed.on('error', () => answer.destroy()));
    answer.on('close', () => passed.destroy());
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  box.onCleanup(() => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}/mcp`;
}

/** Gives the checks of each scenario that was run. */
async function conformance(...args) {
  const bridge = await startBridge(ATTACHED);
  const { dir, env } = bridge.box;
  const results = join(dir, 'results');
  const command = [CONFORMANCE, 'server', '--url', await withToken(bridge), '--output-dir', results, ...args];
  const output = await new Promise((resolve) =>
    execFile(BUN, command, { cwd: dir, env, timeout: 50_000 }, (_, stdout, stderr) => resolve(stdout + stderr)),
  );
  expect(existsSync(results), output).toBe(true);
  return Object.fromEntries(
    readdirSync(results).map((folder) => [
      /^server-(.*)-\d{4}-\d\d-\d\dT/.exec(folder)[1],
      JSON.parse(readFileSync(join(results, folder, 'checks.json'), 'utf8')),
    ]),
  );
}

function expectOutcome(scenario, checks, [passed, lacking = {}]) {
  const failed = checks.filter(({ status }) => status === 'FAILURE' || status === 'WARNING');
  expect
    .soft(Object.fromEntries(failed.map(({ id, errorMessage }) => [id, errorMessage])), scenario)
    .toEqual(Object.fromEntries(Object.entries(lacking).map(([id, what]) => [id, expect.stringContaining(what)])));
  expect
    .soft(
      checks.filter(({ status }) => status === 'SUCCESS'),
      scenario,
    )
    .toHaveLength(passed);
}

suiteNeeding(notInstalled(BUN, CONFORMANCE), 'the official MCP conformance suite', () => {
  test.each(Object.entries(GENERIC))('the generic scenarios of %s pass', async (version, generic) => {
    const ran = await conformance('--suite', 'all', '--spec-version', version);
    for (const [scenario, outcome] of Object.entries(generic)) expectOutcome(scenario, ran[scenario], outcome);
    const others = Object.keys(ran).filter((scenario) => !(scenario in generic));
    const reasons = [NEED_FIXTURES, NEED_A_CAPABILITY, NEED_A_SESSION];
    expect(others.filter((scenario) => !reasons.some((reason) => reason.test(scenario)))).toEqual([]);
  });

  test.each(Object.entries(TASKS_EXTENSION))('the generic checks of %s pass', async (scenario, outcome) => {
    expectOutcome(scenario, (await conformance('--scenario', scenario))[scenario], outcome);
  });
});
