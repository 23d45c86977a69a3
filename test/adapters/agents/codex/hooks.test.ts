import { expect, test } from 'vitest';
import { codexHooks } from '../../../../src/adapters/agents/codex/hooks.ts';

test.each([
  ['*** Begin Patch', 'a.ts\n*** Begin Patch'],
  [{ toString: 1 }, 'a.ts\n{"command":{"toString":1}}'],
])('the owner is shown a patch whose command is %j', (command, what) => {
  const patch = { paths: ['a.ts'], insideFolder: false };
  const { request } = codexHooks.read({ hook_event_name: 'PermissionRequest', tool_input: { command }, patch });
  expect(request).toEqual({ kind: 'edit', ...patch, what });
});
