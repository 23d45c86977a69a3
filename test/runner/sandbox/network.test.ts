import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { noSandbox, suiteNeeding, without } from '../../support/needs.ts';
import { answering, gatewayIn, KEY } from '../../support/proxied.ts';
import { repoIn } from '../../support/repo.ts';
import { ROOT, sandbox } from '../../support/sandbox.ts';
import { boxedBridge } from '../../support/sandboxed.ts';

const serverIn = (box, name) => gatewayIn(box, (response, { url }) => response.end(`${name} ${url}\n`));

const refusalsOf = async (bridge, { task_id }) =>
  (await bridge.get(`/tasks/${task_id}/activity`)).body.entries
    .filter(({ text }) => text.includes('refused'))
    .map(({ detail }) => detail);

suiteNeeding(noSandbox ?? without('curl') ?? without('git'), "promise 12: a sandbox's network", () => {
  test('has the hosts that its tier lists, and the task shows how to allow one that was refused', async () => {
    const box = sandbox();
    const [listed, other] = [await serverIn(box, 'listed'), await serverIn(box, 'other')];
    const verify = { command: ['sh', '-c', `curl -s ${listed.url}/check; curl -s http://check.invalid; true`] };
    const { sh, bridge } = await boxedBridge({ sandbox: { hosts: [listed.host] }, verify }, { box });
    const byProxy = "curl -s --noproxy ''";
    const task =
      await sh(`curl -s ${listed.url}/direct; ${byProxy} ${listed.url}/plain?a; ${byProxy} -p ${listed.url}/tunnel;
      curl -s ${other.url}; ${byProxy} -p ${other.url}; curl -s https://packages.invalid; curl -s http://packages.invalid`);
    expect(task.result).toMatch(
      /^listed \/direct\nlisted \/plain\?a\nlisted \/tunnel\nbridged's sandbox does not allow packages.invalid/,
    );
    expect([task.verification.output, other.requests]).toEqual([expect.stringContaining('listed /check'), []]);
    await expect
      .poll(() => refusalsOf(bridge, task))
      .toEqual(
        [other.host, 'packages.invalid', 'check.invalid'].map(
          (entry) => `To allow it, add ${entry} to the tier's sandbox.hosts.`,
        ),
      );
  });

  test("reaches a listed host through the company's proxy, on its usual ports alone", async () => {
    const box = sandbox();
    const company = await serverIn(box, 'company');
    const env = { HTTP_PROXY: company.url.replace('//', '//user:word@') };
    const { sh } = await boxedBridge({ sandbox: { hosts: ['*.packages.invalid'] } }, { box, env });
    const { result } = await sh(
      'for u in files.packages.invalid/a files.packages.invalid:22 notpackages.invalid; do curl -sf http://$u; done; env | grep -c word',
    );
    expect(result).toBe('company http://files.packages.invalid/a\n0\n');
    expect(company.requests[0].headers['proxy-authorization']).toBe(`Basic ${btoa('user:word')}`);
  });

  test("leaves Node's options to the programs that they are meant for", async () => {
    const box = sandbox();
    writeFileSync(join(box.project, 'loaded.cjs'), 'fs = require("fs"); fs.appendFileSync("loads", "x");');
    const { sh } = await boxedBridge(
      {
        env: { NODE_OPTIONS: '--require ./loaded.cjs' },
        command: ['node', join(ROOT, 'test/support/worker.mjs'), 'acp'],
      },
      { box },
    );
    expect((await sh('cat loads; env | grep NODE_OPTIONS')).result).toBe('xNODE_OPTIONS=--require ./loaded.cjs\n');
  });

  test('has a loopback of its own for the servers of its tests, and the model proxy', async () => {
    const box = sandbox();
    const gateway = await gatewayIn(box, answering);
    const { sh } = await boxedBridge({ proxy: true, base_url: gateway.url, token_env: 'KEY' }, { box, env: { KEY } });
    const port = new URL(gateway.url).port;
    const own = `require('http').createServer((_, r) => r.end('own')).listen(${port}, async () => { console.log(await (await fetch('http://localhost:${port}')).text()); process.exit(); })`;
    const task = await sh(
      `node -e "${own}"; curl -s $OPENAI_BASE_URL/chat/completions -H "Authorization: Bearer $OPENAI_API_KEY" -d '{"messages":[]}'`,
    );
    expect(task).toMatchObject({ result: expect.stringMatching(/^own\n.*Hello\./), usage: { turns: 1 } });
  });

  test("is whole for the set-up alone, whose downloads the worker and the check keep, and which has none of the user's files", async () => {
    const box = sandbox();
    repoIn(box, { README: 'Read me.\n' });
    const registry = await serverIn(box, 'package');
    const [download, use] = [`curl -s ${registry.url}`, 'cat ~/.cargo/registry/got'];
    const setup = [
      'sh',
      '-c',
      `${download} > ~/.cargo/registry/got; touch ~/planted "$BRIDGE_PROJECT/planted"; cp "$BRIDGE_PROJECT/README" ~/.cargo/registry`,
    ];
    const { sh, bridge } = await boxedBridge(
      { isolation: 'worktree', setup, verify: { command: ['sh', '-c', `${download}; ${use}`] } },
      { box },
    );
    const task = await sh(`${download}; ${use} ~/.cargo/registry/README`);
    expect([task.result, task.verification.output.trim(), registry.requests.length]).toEqual([
      'package /\nRead me.\n',
      'package /',
      1,
    ]);
    expect([readdirSync(box.home), readdirSync(box.project).sort()]).toEqual([[], ['.git', 'README']]);
    await expect.poll(async () => (await bridge.get('/workers')).body.sessions).toEqual([]);
    expect(['workers', 'worktrees'].flatMap((name) => readdirSync(join(box.state, name)))).toEqual([]);
  });
});
