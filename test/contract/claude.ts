import { execFile } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { endTree, identify } from '../../src/adapters/processes.ts';
import { startBridge } from '../support/bridge.ts';
import { startModel } from '../support/model.ts';
import { OWNER_TOKEN, sandbox } from '../support/sandbox.ts';
import { CLAUDE, CLAUDE_ACP } from './programs.ts';

export const GATEWAY_TOKEN = 'dummy-gateway-token';

export const refusingProxy = (model) => ({ HTTPS_PROXY: model.url, HTTP_PROXY: model.url, NO_PROXY: '127.0.0.1' });

export async function modelIn(box, script) {
  const model = await startModel(script);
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

/** A daemon whose default tier is the real Claude Code, found on PATH, with a scripted gateway. */
export async function claudeBridge(host, work, { box = sandbox(), tier = {}, env = {}, settings = {} } = {}) {
  const tasks = [];
  const gateway = await modelIn(box, workerScript(work, tasks));
  const bin = join(box.dir, 'bin');
  mkdirSync(bin);
  symlinkSync(CLAUDE, join(bin, 'claude'));
  symlinkSync(CLAUDE_ACP, join(bin, 'claude-agent-acp'));
  const coder = {
    host,
    base_url: gateway.url,
    token_env: 'GATEWAY_TOKEN',
    model: 'scripted-coder',
    ...tier,
    env: { CLAUDE_CODE_EXECUTABLE: CLAUDE, CLAUDE_CODE_MAX_RETRIES: '0', ...refusingProxy(gateway), ...tier.env },
  };
  const PATH = [bin, dirname(process.execPath), '/usr/local/bin:/usr/bin:/bin'].join(':');
  const bridge = await startBridge(
    { ...settings, tiers: { coder, ...settings.tiers } },
    { box, env: { PATH, GATEWAY_TOKEN, ...env } },
  );
  return { box, bridge, gateway, tasks };
}

export const leadEnvironment = (box, model) => ({
  PATH: '/usr/bin:/bin',
  HOME: box.home,
  LANG: 'C.UTF-8',
  ANTHROPIC_BASE_URL: model.url,
  ANTHROPIC_AUTH_TOKEN: 'dummy-lead-token',
  ANTHROPIC_MODEL: 'scripted-lead',
  DISABLE_AUTOUPDATER: '1',
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1',
  CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: 'false',
  ENABLE_TOOL_SEARCH: 'false',
  ...refusingProxy(model),
});

export function leadArguments(bridge) {
  const bridged = {
    type: 'http',
    alwaysLoad: true,
    url: `${bridge.url()}/mcp`,
    headers: { Authorization: `Bearer ${OWNER_TOKEN}` },
  };
  return [
    '--mcp-config',
    JSON.stringify({ mcpServers: { bridged } }),
    '--allowedTools',
    'mcp__bridged',
    '--permission-mode',
    'dontAsk',
  ];
}

/** Runs `claude -p` as the lead, with bridged as its MCP server, and gives what it printed. */
export async function runLead(box, bridge, model) {
  const args = ['-p', 'Have a worker do it.', ...leadArguments(bridge)];
  const running = promisify(execFile)(CLAUDE, args, {
    cwd: box.project,
    env: leadEnvironment(box, model),
    timeout: 55_000,
  });
  running.child.stdin.end();
  return (await running).stdout;
}

/** Starts Claude Code as a person would, in a private tmux, with a first prompt. Gives the way to read its screen. */
export function startInteractiveLead(box, bridge, model) {
  const noDialogs = { hasCompletedOnboarding: true, projects: { [box.project]: { hasTrustDialogAccepted: true } } };
  writeFileSync(join(box.home, '.claude.json'), JSON.stringify(noDialogs));
  const env = Object.entries({ ...leadEnvironment(box, model), TERM: 'screen-256color' }).map((pair) => pair.join('='));
  const command = ['/usr/bin/env', '-i', ...env, CLAUDE, 'Have a worker do it.', ...leadArguments(bridge)];
  box.tmux('new-session', '-d', '-s', 'lead', '-x', '200', '-y', '50', '-c', box.project, ...command);
  const pid = Number(box.tmux('display-message', '-p', '-t', 'lead', '#{pane_pid}'));
  box.onCleanup(() => endTree('the lead', identify(pid)));
  return () => box.tmux('capture-pane', '-p', '-t', 'lead');
}
