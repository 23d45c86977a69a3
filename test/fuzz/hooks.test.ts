import fc from 'fast-check';
import { expect, test } from 'vitest';
import { hookDialects } from '../../src/adapters/agents/dialects.ts';
import { lineOf } from '../../src/core/views/prompts.ts';
import { cappedDaemon, fuzz } from '../support/fuzz/daemon.ts';
import { damage, damaged, extreme, jsonOf, junk, mostly, orNearly, seldom, text } from '../support/fuzz/values.ts';
import { propertyTimeout } from '../support/property.ts';
import { sandbox } from '../support/sandbox.ts';

const words = mostly(text, fc.constantFrom('<long>', '<spaces>', '<quotes>', 'npm test', '<token>'), 2);
const turn = fc.constantFrom('a', 'b', null);

const eventsOf = (names, fields) =>
  fc.record(
    {
      hook_event_name: fc.constantFrom(
        'UserPromptSubmit',
        'PreToolUse',
        'PermissionRequest',
        'PermissionRequest',
        'Stop',
        ...names,
      ),
      tool_name: mostly(fc.constantFrom('Bash', 'Edit', 'Read', 'WebFetch', 'mcp__bridge__bridge_reply'), text),
      tool_input: fc.dictionary(
        fc.constantFrom('command', 'file_path', 'other'),
        fc.oneof(words, junk, extreme, extreme),
        { minKeys: 1 },
      ),
      session_id: fc.uuid(),
      prompt: fc.oneof(words, fc.constant('<line>')),
      last_assistant_message: words,
      ...fields,
    },
    { requiredKeys: ['hook_event_name', 'tool_name', 'tool_input'] },
  );

const PAYLOADS = {
  claude: eventsOf(['MessageDisplay', 'PostToolBatch', 'StopFailure'], {
    prompt_id: turn,
    error: words,
    delta: words,
    index: fc.nat(2),
    agent_id: text,
  }),
  codex: eventsOf(['Said', 'ModelCall'], {
    turn_id: turn,
    said: words,
    patch: fc.record({ paths: fc.array(words, { maxLength: 3 }), insideFolder: fc.boolean() }),
  }),
  builtin: fc.record({ kind: fc.constant('tool_ended') }),
  opencode: fc.record({
    kind: fc.constantFrom('model_call', 'permission', 'permission'),
    request: fc.record({
      kind: fc.constantFrom('read', 'edit', 'command', 'other'),
      insideFolder: fc.boolean(),
      what: words,
      command: words,
    }),
  }),
};

/** A hook that asks for a permission is held until the owner has answered. */
async function denyingAll(daemon, id, pending) {
  const over = new AbortController();
  const answer = pending.finally(() => over.abort());
  while (!over.signal.aborted) {
    const seen = await daemon.get(`/tasks/${id}?wait_s=20`, { signal: over.signal }).catch(() => undefined);
    if (!seen?.body.question) break;
    await daemon.post(`/tasks/${id}/answer`, { question_id: seen.body.question.id, allow: false, wait_s: 0 });
  }
  return answer;
}

test("every agent's hook takes valid, nearly valid and junk payloads", { timeout: propertyTimeout }, async () => {
  const box = sandbox();
  const agents = Object.keys(hookDialects);
  const tierOf = (agent) =>
    box.scripted('headless', { agent, base_url: 'http://127.0.0.1:9', model: 'm', allow_commands: [['npm', 'test']] });
  const daemon = await cappedDaemon(
    { default_tier: agents[0], tiers: Object.fromEntries(agents.map((agent) => [agent, tierOf(agent)])) },
    box,
  );
  for (const agent of agents) {
    const statuses = new Set();
    const payloads = fc.array(fc.tuple(orNearly(PAYLOADS[agent]), seldom(damage)), { minLength: 40, maxLength: 40 });
    await fuzz(payloads, [2, 40], async (sequence) => {
      const { session } = await daemon.spawn(agent);
      const id = await daemon.queue(session, 'hold');
      await daemon.reachesPhase(id, 'running');
      const token = box.journal('token').at(-1);
      const names = { '<line>': lineOf({ taskId: id, generation: 1, text: '' }), '<token>': token };
      for (const [payload, harm] of sequence) {
        const posting = daemon.as(token).post(`/hooks/${agent}`, damaged(jsonOf(payload, names), harm));
        const { status, body } = await denyingAll(daemon, id, posting);
        expect([200, 400], `${JSON.stringify(payload)} got ${JSON.stringify(body)}`).toContain(status);
        statuses.add(status);
      }
      expect((await daemon.task(id)).status, 'promise 1').not.toBe('done');
      expect(JSON.stringify(await daemon.get(`/tasks/${id}/activity`))).not.toContain(token);
      await daemon.expectWell();
    });
    expect(statuses).toEqual(new Set([200, 400]));
  }
});
