import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { hasDenials } from '../../../core/policy/permissions.ts';
import type { Launch, Mode } from '../../../core/ports/run.ts';
import { shellQuote } from '../../shell.ts';
import { bundledScripts } from '../scripts/bundle.ts';
import { PERMISSION_TIMEOUT_S, projectInstructions, writePrivateFiles } from '../setup.ts';
import { EDITORS } from './hooks.ts';
import { projectDenials } from './project-denials.ts';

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

function settings({ url, tier }: Launch, mode: Mode, permissionHook: string, denials: string[]): object {
  const headers = { Authorization: AUTHORIZATION };
  const post = [{ hooks: [{ type: 'http', url: `${url}/hooks/claude`, headers, allowedEnvVars: ['BRIDGE_TOKEN'] }] }];
  const command = [process.execPath, permissionHook].map(shellQuote).join(' ');
  const script = [{ hooks: [{ type: 'command', command, timeout: PERMISSION_TIMEOUT_S }] }];
  const isAuto = tier.permissions === 'auto';
  return {
    permissions: {
      // Not `acceptEdits`, which also lets `rm`, `mv` and `sed` run unasked.
      allow: ['mcp__bridge', ...(isAuto || tier.permissions === 'edits' ? ['Edit(./**)'] : [])],
      // Claude Code protects its own files and git's, but not other agents'.
      ask: ['.codex/**', '.opencode/**', 'opencode.json', 'opencode.jsonc'].map((path) => `Edit(**/${path})`),
      deny: [...denials, ...DENIED_TOOLS, ...(isAuto ? [] : ['Edit(bridged.yaml)', 'Edit(bridged.yml)'])],
    },
    hooks: {
      // A command, because an http hook that fails leaves the dialog open for good.
      PermissionRequest: script,
      PostToolBatch: post,
      // Edits in the folder ask for no permission, so this is where one is stopped once the task is over.
      // Denials need the script, which can look at files, and blocks the tool if the daemon is down.
      PreToolUse: hasDenials(tier) ? script : mode === 'terminal' ? post : [{ ...post[0], matcher: EDITORS.join('|') }],
      ...(mode === 'terminal' && {
        UserPromptSubmit: post,
        MessageDisplay: post,
        Stop: post,
        StopFailure: post,
      }),
    },
  };
}

/** In the user's own CLAUDE.md, Claude Code follows an `@path` to any file, unless that is in a block of code. */
function fenced(text: string): string {
  let fence = '~~~~';
  while (text.includes(fence)) fence += fence;
  return text && `${fence}\n${text}\n${fence}\n`;
}

export async function writeConfig(launch: Launch, mode: Mode): Promise<void> {
  const { dir, url, worker } = launch;
  const configDir = configDirOf(dir);
  const permissionHook = join(dir, 'permission-hook.mjs');
  const bridge = { type: 'http', url: `${url}/mcp`, alwaysLoad: true, headers: { Authorization: AUTHORIZATION } };
  const noDialogs = { hasCompletedOnboarding: true, projects: { [worker.cwd]: { hasTrustDialogAccepted: true } } };
  const files = {
    [join(configDir, '.claude.json')]: JSON.stringify(noDialogs),
    [join(configDir, 'settings.json')]: JSON.stringify(
      settings(launch, mode, permissionHook, await projectDenials(launch)),
    ),
    [join(configDir, 'CLAUDE.md')]: fenced(await projectInstructions(launch, 'claude')),
    [mcpConfigOf(dir)]: JSON.stringify({ mcpServers: { bridge } }),
    [permissionHook]: (await bundledScripts()).claude,
  };
  await rm(sessionsDirOf(dir), { recursive: true, force: true });
  await writePrivateFiles(files);
}
