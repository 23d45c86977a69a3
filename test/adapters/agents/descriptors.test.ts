import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { AGENTS, DESCRIPTORS } from '../../../src/adapters/agents/index.ts';
import { endpointIn } from '../../support/endpoint.ts';
import { commandLine, writeConfig } from '../../support/process.ts';
import { ROOT, sandbox } from '../../support/sandbox.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');

test('each folder of src/adapters/agents that has a descriptor is in the list, under its own name', () => {
  const folders = readdirSync(join(ROOT, 'src/adapters/agents'), { recursive: true }).flatMap(
    (path) => /^(.*)\/descriptor\.ts$/.exec(path)?.[1] ?? [],
  );
  expect(AGENTS.map(({ name }) => name).sort()).toEqual(folders.sort());
});

test.each(AGENTS)('the tested versions of $name are those of the contract tests and the manual', async (agent) => {
  const { dependencies, optionalDependencies } = JSON.parse(read('test/contract/programs/package.json'));
  const pinned = { ...dependencies, ...optionalDependencies };
  const tested = Object.values(agent.tested ?? {});
  expect(tested).toEqual(tested.map((one) => ({ package: one.package, version: pinned[one.package] })));

  const section = read('docs/hosts.md')
    .split(/^## /m)
    .find((text) => text.startsWith(`The \`${agent.name}\` agent`));
  expect(section.match(/\d+\.\d+\.\d+/g) ?? []).toEqual(tested.map(({ version }) => version));

  const { programs } = await agent.loadAgent([]);
  const modes = agent.headlessOnly ? ['acp'] : ['terminal', 'acp'];
  expect(Object.keys(agent.tested ?? {})).toEqual(programs ? modes : []);
});

test("doctor names the tested version of the program that a tier's host runs", async () => {
  const box = sandbox();
  const command = join(box.dir, 'stand-in');
  writeFileSync(command, '#!/bin/sh\necho 1.2.3\n', { mode: 0o755 });
  const { url } = await endpointIn(box);
  writeConfig(box, { tiers: { t: { agent: 'codex', host: 'headless', command: [command], base_url: url } } });
  const { checks } = await commandLine(box).json(['doctor']);
  expect(checks.find(({ name }) => name === 't: tested').detail).toContain(DESCRIPTORS.codex.tested.acp.version);
});
