import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { AGENTS, DESCRIPTORS } from '../../../src/adapters/agents/index.ts';
import { trust } from '../../../src/adapters/config/trust.ts';
import { startBridge } from '../../support/bridge.ts';
import { endpointIn } from '../../support/endpoint.ts';
import { noSandbox } from '../../support/needs.ts';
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

/** A tier whose program tells that version, and otherwise runs `start`. */
function tierAt(box, version, base_url, start = 'exit 3') {
  const command = join(box.project, `agent-${version}`);
  writeFileSync(command, `#!/bin/sh\nif [ "$1" = --version ]; then echo agent ${version}; else ${start}; fi\n`, {
    mode: 0o755,
  });
  return { agent: 'codex', host: 'headless', command: [command], base_url };
}

const TESTED = DESCRIPTORS.codex.tested.acp.version;

test('doctor warns of a program that is older or much newer than the tested one', async () => {
  const box = sandbox();
  const { url } = await endpointIn(box);
  const [major, minor] = TESTED.split('.').map(Number);
  const cases = [
    [TESTED, 'ok', 'tested with'],
    [`${major}.${minor + 1}.0-beta.1`, 'ok', 'tested with'],
    [`${major}.9.0`, 'warn', 'older'],
    [`${major}.${minor + 10}.0`, 'warn', 'much newer'],
    [`v${major + 1}.0.0`, 'warn', 'much newer'],
    ['unknown', 'warn', 'tells no version'],
  ];
  writeConfig(box, { tiers: Object.fromEntries(cases.map(([version], at) => [`t${at}`, tierAt(box, version, url)])) });
  trust({ folder: box.project, env: box.env }, readFileSync(join(box.project, 'bridged.yaml')));
  const { checks } = await commandLine(box).json(['doctor']);
  expect(checks.filter(({ name }) => name.endsWith(': tested'))).toMatchObject(
    cases.map(([, status, words]) => ({ status, detail: expect.stringMatching(`${words}.*${TESTED}`) })),
  );
});

test.each([false, ...(noSandbox ? [] : [true])])(
  'a failed start names both versions, with sandbox: %s',
  async (isOn) => {
    const at = (box, version) => ({ ...tierAt(box, version, 'http://127.0.0.1:9'), sandbox: isOn });
    const bridge = await startBridge((box) => ({ tiers: { old: at(box, '0.3.7'), same: at(box, TESTED) } }));
    const failureOf = async (tier) => (await bridge.post('/workers', { tier })).body.error.message;
    expect(await failureOf('old')).toContain(
      `(3). agent-0.3.7 is version 0.3.7, and bridged is tested with ${TESTED}.`,
    );
    expect(await failureOf('same')).toMatch(/\(3\)\.$/);
  },
);

test('a start that hangs names both versions too', async () => {
  const bridge = await startBridge((box) => ({
    tiers: { t: tierAt(box, '0.3.7', 'http://127.0.0.1:9', 'sleep 600') },
  }));
  const spawning = bridge.spawn('t', { name: 'hangs' });
  await expect.poll(() => bridge.logs).toContainEqual(expect.objectContaining({ message: 'worker started' }));
  bridge.clock.jump(30_000);
  await spawning;
  await expect.poll(() => bridge.store.get('worker:hangs')).toContain('"versions"');
  bridge.clock.jump(30_000);
  await expect
    .poll(async () => (await bridge.session('hangs')).reason)
    .toContain('not ready within 60 s. agent-0.3.7 is version 0.3.7');
});
