import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Launch, Mode } from '../../../core/hosts.ts';
import { shellQuote } from '../../shell.ts';
import { claudeHooks } from './hooks.ts';

// biome-ignore lint/suspicious/noTemplateCurlyInString: Claude Code expands it, which keeps the token out of files and argv.
export const AUTHORIZATION = 'Bearer ${BRIDGE_TOKEN}';

/** These would wait for a person, begin turns of their own, reach other sessions, or move the worker's folder. */
const DENIED_TOOLS = [
  'AskUserQuestion',
  'EnterPlanMode',
  'EnterWorktree',
  'CronCreate',
  'ScheduleWakeup',
  'SendMessage',
  'ListAgents',
];

export const configDirOf = (dir: string): string => join(dir, 'claude');
export const sessionsDirOf = (dir: string): string => join(configDirOf(dir), 'sessions');
export const mcpConfigOf = (dir: string): string => join(dir, 'mcp.json');

const DENIAL = claudeHooks.write({
  kind: 'permission',
  allow: false,
  reason: 'Denied, because bridged could not be reached. Try again shortly.',
});

/** The longest that a timer can wait, in seconds. */
const PERMISSION_TIMEOUT_S = 2_000_000;

/**
 * An http hook that fails leaves the dialog up for good. This one asks until it is answered, through a restart of the
 * daemon too, and denies if the daemon was never there.
 */
const PERMISSION_HOOK = `import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
const { BRIDGE_URL, BRIDGE_TOKEN } = process.env;
const request = { method: 'POST', headers: { authorization: 'Bearer ' + BRIDGE_TOKEN }, body: await text(process.stdin) };
let answer;
for (let refusalsLeft = 20; !answer && refusalsLeft > 0; ) {
  const reply = await fetch(BRIDGE_URL + '/hooks/claude', request)
    .then(async (response) => ({ status: response.status, body: await response.json() }))
    .catch((error) => ({ refused: /refused/i.test(error.cause?.code ?? error.code) }));
  if (reply.status >= 400 && reply.status < 429) break;
  refusalsLeft = reply.refused ? refusalsLeft - 1 : Infinity;
  if (reply.status === 200 && !reply.body.pending) answer = reply.body;
  else await sleep(250);
}
console.log(JSON.stringify(answer ?? ${JSON.stringify(DENIAL)}));
`;

function settings({ url, tier }: Launch, mode: Mode, permissionHook: string): object {
  const headers = { Authorization: AUTHORIZATION };
  const post = [{ hooks: [{ type: 'http', url: `${url}/hooks/claude`, headers, allowedEnvVars: ['BRIDGE_TOKEN'] }] }];
  const command = [process.execPath, permissionHook].map(shellQuote).join(' ');
  return {
    permissions: {
      // Not `acceptEdits`, which also lets `rm`, `mv` and `sed` run unasked.
      allow: ['mcp__bridge', ...(tier.permissions === 'edits' ? ['Edit(./**)'] : [])],
      deny: [...DENIED_TOOLS, 'Edit(bridged.yaml)', 'Edit(bridged.yml)'],
    },
    hooks: {
      PermissionRequest: [{ hooks: [{ type: 'command', command, timeout: PERMISSION_TIMEOUT_S }] }],
      PostToolBatch: post,
      ...(mode === 'terminal' && {
        UserPromptSubmit: post,
        MessageDisplay: post,
        PreToolUse: post,
        Stop: post,
        StopFailure: post,
      }),
    },
  };
}

export async function writeConfig(launch: Launch, mode: Mode): Promise<void> {
  const { dir, url, worker } = launch;
  const configDir = configDirOf(dir);
  const permissionHook = join(dir, 'permission-hook.mjs');
  const bridge = { type: 'http', url: `${url}/mcp`, alwaysLoad: true, headers: { Authorization: AUTHORIZATION } };
  const noDialogs = { hasCompletedOnboarding: true, projects: { [worker.cwd]: { hasTrustDialogAccepted: true } } };
  const files = {
    [join(configDir, '.claude.json')]: JSON.stringify(noDialogs),
    [join(configDir, 'settings.json')]: JSON.stringify(settings(launch, mode, permissionHook)),
    [mcpConfigOf(dir)]: JSON.stringify({ mcpServers: { bridge } }),
    [permissionHook]: PERMISSION_HOOK,
  };
  await rm(sessionsDirOf(dir), { recursive: true, force: true });
  await mkdir(configDir, { recursive: true, mode: 0o700 });
  await Promise.all(Object.entries(files).map(([path, text]) => writeFile(path, text, { mode: 0o600 })));
}
