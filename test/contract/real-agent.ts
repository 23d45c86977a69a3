// What running any real agent takes, as a worker or as a lead.
import { execFile } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { startBridge } from '../support/bridge.ts';
import { startModel } from '../support/model.ts';
import { sandbox } from '../support/sandbox.ts';

export const GATEWAY_TOKEN = 'dummy-gateway-token';

export const refusingProxy = (model) => ({ HTTPS_PROXY: model.url, HTTP_PROXY: model.url, NO_PROXY: '127.0.0.1' });

export async function modelIn(box, script, options) {
  const model = await startModel(script, options);
  box.onCleanup(() => model.close());
  return model;
}

/**
 * A worker's model. It gathers each task's text as a real one would, then hands over to `work(task)`, a generator that
 * yields the model's steps and is sent what came of each: a tool's result, or `{said}` for a new message.
 */
export function workerScript(work, tasks = []) {
  let steps;
  let known;
  function* gather(id, said) {
    let text = /--- begin task ---\n(.*)\n--- end task ---/s.exec(said)?.[1];
    const fetched = text === undefined;
    for (let offset = 0; fetched && offset !== undefined; ) {
      const result = yield { tool: 'mcp__bridge__bridge_status', input: { task_id: id, limit: 50_000, offset } };
      const page = JSON.parse(result.text);
      [text, offset] = [(text ?? '') + page.message, page.next_offset];
    }
    tasks.push({ text, fetched });
    const ask = (question, wait_s) => ({ tool: 'mcp__bridge__bridge_ask', input: { task_id: id, question, wait_s } });
    yield* work({
      text,
      ask,
      reply: (result) => ({ tool: 'mcp__bridge__bridge_reply', input: { task_id: id, result } }),
    });
  }
  return ({ said, result }) => {
    // After a model error, the failed task's prompt comes again, ahead of the new one.
    const last = [...said.matchAll(/\[bridged\] task ([\da-f-]{36}):/g)].at(-1);
    const id = last?.[1];
    if (id && id !== known) [known, steps] = [id, gather(id, said.slice(last.index))];
    return steps?.next(result ?? { said }).value ?? { text: 'Finished.' };
  };
}

/** A daemon whose default tier is that real agent, found on PATH, with a scripted gateway. */
export async function agentBridge(
  agent,
  host,
  work,
  { box = sandbox(), tier = {}, env = {}, settings = {}, model, script } = {},
) {
  const tasks = [];
  const gateway = await modelIn(box, script ?? workerScript(work, tasks), model);
  const bin = join(box.dir, 'bin');
  mkdirSync(bin);
  for (const [name, program] of Object.entries(agent.programs)) symlinkSync(program, join(bin, name));
  const coder = {
    agent: agent.name,
    host,
    base_url: gateway.url,
    token_env: 'GATEWAY_TOKEN',
    model: 'scripted-coder',
    ...tier,
    env: { ...agent.env, ...refusingProxy(gateway), ...tier.env },
  };
  const PATH = [bin, dirname(process.execPath), '/usr/local/bin:/usr/bin:/bin'].join(':');
  const bridge = await startBridge(
    { ...settings, tiers: { coder, ...settings.tiers } },
    { box, env: { PATH, GATEWAY_TOKEN, ...env } },
  );
  return { box, bridge, gateway, tasks };
}

export const bareEnvironment = (box, model) => ({
  PATH: '/usr/bin:/bin',
  HOME: box.home,
  LANG: 'C.UTF-8',
  ...refusingProxy(model),
});

/** Runs a lead in the project, and gives what it printed. */
export async function runToEnd(box, program, args, env, timeout = 55_000) {
  const running = promisify(execFile)(program, args, { cwd: box.project, env, timeout });
  running.child.stdin.end();
  return (await running).stdout;
}

/** Writes files, given as text or as JSON, under a folder. */
export function plant(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
  }
}
