import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createLog } from '../../../src/adapters/log.ts';
import { memoryStore } from '../../../src/adapters/storage/memory.ts';
import { redact } from '../../../src/core/policy/secrets.ts';
import { startBridge } from '../../support/bridge.ts';
import { refusal } from '../../support/client.ts';
import { runBridged, writeConfig } from '../../support/process.ts';
import { propertyRuns } from '../../support/property.ts';
import { OWNER_TOKEN, sandbox } from '../../support/sandbox.ts';

const SECRET = 'a-passed-secret';

test("promise 6: the owner's token is redacted and refused when it comes from its file", async () => {
  const box = sandbox();
  const file = join(box.dir, 'token');
  writeFileSync(file, `${OWNER_TOKEN}\n`);
  const tiers = {
    checks: box.scripted('headless', { verify: { command: ['cat', file] } }),
    says: box.scripted('headless', { reply: 'final_message' }),
    passes: box.scripted('headless', { pass_env: ['COPY'] }),
  };
  const env = { BRIDGED_TOKEN: undefined, COPY: OWNER_TOKEN };
  const bridge = await startBridge({ state_dir: box.dir, tiers }, { box, env });
  expect((await bridge.delegate('checks', 'x')).verification.output).toBe('[secret]\n');
  expect((await bridge.delegate('says', `prose it is ${OWNER_TOKEN}`)).result).toBe('it is [secret]');
  expect(await bridge.post('/delegations', { target: 'passes', task: 'x' })).toEqual(
    refusal(403, 'subscription_boundary', /COPY holds the owner's token/),
  );
});

test('no text of a worker takes a secret into the store, except its reply', async () => {
  const inner = memoryStore();
  const written = [];
  const commit = (change) => {
    written.push(...change.writes.values(), ...(change.events ?? []));
    return inner.commit(change);
  };
  const settings = (box) => ({
    tiers: { remote: { host: 'attached', delegates_to: ['t'], pass_env: ['API_KEY'] }, t: box.scripted('headless') },
  });
  const bridge = await startBridge(settings, { env: { API_KEY: SECRET }, store: { ...inner, commit } });
  writeFileSync(join(bridge.box.project, 'a.txt'), '');
  const worker = await bridge.attach();
  const id = await bridge.queue(worker.name, 'the task');
  await worker.inbox();
  const leak = `${SECRET} and ${worker.token}`;

  const child = await worker.delegate('t', `script [["ask",{"question":"Key?"}],["reply","${leak}"]]`, {
    context: [{ path: 'a.txt', note: leak }],
    wait_s: 0,
  });
  expect(child.delegation.context[0].note).toBe('[secret] and [secret]');
  const asking = await worker.delegate('t', 'script [["ask",{"question":"Key?"}],["reply","x"]]', { wait_s: 0 });
  await worker.cancel(child.task_id);
  await worker.answer(await worker.end(asking.task_id), { answer: leak });
  await worker.post(`/tasks/${id}/questions`, { question: `Is it ${leak}?`, wait_s: 0 });
  expect((await bridge.task(id)).question.text).toBe('Is it [secret] and [secret]?');
  expect(written.filter((text) => text?.includes(SECRET) || text?.includes(worker.token))).toEqual([]);

  await worker.reply(id, SECRET);
  expect((await bridge.task(id)).result).toBe(SECRET);
});

test('the log redacts a secret in any field', () => {
  const { dir } = sandbox();
  createLog('error', dir, ['quoted"secret']).error({ err: new Error('it said quoted"secret') }, 'a test of the log');
  const line = readFileSync(join(dir, 'bridged.log'), 'utf8');
  expect(JSON.parse(line).err.message).toBe('it said [secret]');
  expect(line).not.toContain('quoted');
});

test('a first start whose write of the token is slow takes the token that another made meanwhile', async () => {
  const box = sandbox();
  writeConfig(box, {});
  // As the daemon writes its draft, a rival's token appears.
  const rival = join(box.dir, 'rival.cjs');
  writeFileSync(
    rival,
    `const fs = require('node:fs');
    const write = fs.writeFileSync;
    fs.writeFileSync = (path, ...rest) => {
      if (/token\\.\\d+$/.test(path)) write(path.replace(/\\.\\d+$/, ''), 'the-token-of-the-rival\\n');
      write(path, ...rest);
    };
    require('node:module').syncBuiltinESMExports();`,
  );
  const daemon = runBridged(box, ['serve'], { env: { BRIDGED_TOKEN: '', NODE_OPTIONS: `--require ${rival}` } });
  await expect.poll(() => daemon.output.stdout).toMatch(/listening on/);
  const url = /listening on (\S+)/.exec(daemon.output.stdout)[1];
  expect(readFileSync(join(box.state, 'token'), 'utf8')).toBe('the-token-of-the-rival\n');
  expect((await fetch(`${url}/tasks`, { headers: { authorization: 'Bearer the-token-of-the-rival' } })).status).toBe(
    200,
  );
  expect(readdirSync(box.state).filter((name) => name.startsWith('token'))).toEqual(['token']);
});

test('a secret of any characters is redacted, wherever its lines are broken', () => {
  const character = fc.constantFrom(...'aZ09_-+/=.*?^$|\\()[]{}<>!é🔑');
  const gap = fc.constantFrom('', '\n', ' \r\n  ');
  fc.assert(
    fc.property(fc.array(fc.tuple(gap, character), { minLength: 8, maxLength: 40 }), ([[, first], ...rest]) => {
      const secret = first + rest.map(([, one]) => one).join('');
      expect(redact(`key: ${first}${rest.flat().join('')};`, secret)).toBe('key: [secret];');
    }),
    propertyRuns(200, 20_000),
  );
});
