// bridged's plugin for OpenCode. It asks the daemon about each tool call, because OpenCode's own permission requests miss
// a command like `> file`, and their denials carry no reason.

import type { PermissionRequest } from '../../../core/policy/permissions.ts';
import { isInside } from '../../paths.ts';
import { askPermission, report } from '../scripts/client.ts';
import { absolute, editsInside, pathsInPatch } from '../scripts/edits.ts';
import { readSettings } from '../scripts/settings.ts';

export interface PluginSettings {
  folder: string;
  /** Where OpenCode saves the whole of a long tool output, for the model to read. */
  toolOutputFolder: string;
  /** The variables that point OpenCode at its private folders. */
  privateVariables: string[];
}

/** Each tool has only some of these. */
interface ToolArguments {
  command: string;
  filePath: string;
  patchText: string;
  path?: string;
  workdir?: string;
}

/** The denied tools would wait for a person, or make model calls that `max_turns` does not count. */
const PERMISSIONS = { '*': 'allow', question: 'deny', task: 'deny', plan_enter: 'deny', plan_exit: 'deny' };
const NEEDS_NO_PERMISSION = /^(bridge_bridge_\w+|todowrite|skill|invalid)$/;

const { folder, toolOutputFolder, privateVariables } = readSettings<PluginSettings>();

async function requestOf(tool: string, args: ToolArguments): Promise<PermissionRequest> {
  const what = `${tool} ${JSON.stringify(args)}`;
  if (tool === 'bash') {
    const cd = (await isInside(folder, args.workdir ?? '.', false)) ? '' : `cd ${JSON.stringify(args.workdir)} && `;
    return { kind: 'command', command: cd + args.command };
  }
  if (['read', 'glob', 'grep'].includes(tool)) {
    const path = absolute(folder, (tool === 'read' ? args.filePath : args.path) ?? '.');
    const insideFolder = (await isInside(folder, path, false)) || (await isInside(toolOutputFolder, path, false));
    return { kind: 'read', insideFolder, what };
  }
  if (!['write', 'edit', 'apply_patch'].includes(tool)) return { kind: 'other', what };
  const paths = tool === 'apply_patch' ? pathsInPatch(args.patchText) : [args.filePath];
  return { kind: 'edit', insideFolder: await editsInside(folder, paths), what };
}

let usedTools = false;

export const bridged = async () => ({
  // The config denies every tool, so that none runs unless this plugin has loaded.
  async config(config: { permission: object }) {
    config.permission = { ...PERMISSIONS };
  },
  async 'tool.execute.before'({ tool }: { tool: string }, { args }: { args: ToolArguments }) {
    usedTools = true;
    if (NEEDS_NO_PERMISSION.test(tool)) return;
    const request = await requestOf(tool, args);
    const { allow, reason } = await askPermission('opencode', { kind: 'permission', request }, (answer) => answer);
    if (!allow) throw new Error(reason as string | undefined);
  },
  // Commands such as git should find the user's own settings.
  async 'shell.env'(_: unknown, { env }: { env: Record<string, string> }) {
    for (const name of privateVariables) env[name] = '';
  },
  async 'chat.message'() {
    usedTools = false;
  },
  async 'chat.params'() {
    if (!usedTools) return;
    usedTools = false;
    const { kind } = await report('opencode', { kind: 'model_call' });
    if (kind === 'halt') throw new Error('bridged: the task has ended.');
  },
});
