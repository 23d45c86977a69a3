// bridged's plugin for OpenCode. It asks the daemon about each tool call, because OpenCode's own permission requests miss
// a command like `> file`, and their denials carry no reason.

import { realpath } from 'node:fs/promises';
import { resolve } from 'node:path';
import { absolute, below } from '../../../core/policy/files.ts';
import type { PermissionRequest } from '../../../core/policy/permissions.ts';
import { isInside, isWithin } from '../../paths.ts';
import { askPermission, REPLIED_BEFORE_NEWS, report } from '../scripts/client.ts';
import { editsInside, pathsInPatch } from '../scripts/edits.ts';
import { readSettings } from '../scripts/settings.ts';
import type { Permissions } from './project-denials.ts';

export interface PluginSettings {
  folder: string;
  /** Where OpenCode saves the whole of a long tool output, for the model to read. */
  toolOutputFolder: string;
  /** The variables that point OpenCode at its private folders. */
  privateVariables: string[];
  projectPermissions: Permissions;
  /** Regular expressions. */
  denyRead: string[];
  /** The folders that `denyRead` starts from. */
  roots: string[];
}

/** Each tool has only some of these. */
interface ToolArguments {
  command: string;
  filePath: string;
  patchText: string;
  path?: string;
  pattern?: string;
  include?: string;
  workdir?: string;
}

/** An MCP tool's result has `content`, and that of OpenCode's own tools has `output`. */
interface ToolResult {
  content?: { type: string; text?: string }[];
  output: string;
  /** `loaded` names the instruction files that OpenCode has added to the end of `output`. */
  metadata?: { loaded?: string[] };
}

/** After a longer result of an MCP tool, OpenCode might cut the news off. */
const MAX_BYTES_BEFORE_NEWS = 25_000;

/** These would wait for a person, make model calls that `max_turns` does not count, or load the project's skills. */
const DENIED_TOOLS = { question: 'deny', task: 'deny', plan_enter: 'deny', plan_exit: 'deny', skill: 'deny' };
const NEEDS_NO_PERMISSION = /^(bridge_bridge_\w+|todowrite|invalid)$/;

const { folder, toolOutputFolder, privateVariables, projectPermissions, denyRead, roots } =
  readSettings<PluginSettings>();

async function requestOf(tool: string, args: ToolArguments): Promise<PermissionRequest> {
  const what = `${tool} ${JSON.stringify(args)}`;
  if (tool === 'bash') {
    const [command, workdir] = [args.command, args.workdir ?? '.'];
    return (await isInside(folder, workdir, false))
      ? { kind: 'command', command, cwd: resolve(folder, workdir) }
      : { kind: 'command', command: `cd ${JSON.stringify(workdir)} && ${command}`, cwd: folder };
  }
  if (['read', 'glob', 'grep'].includes(tool)) {
    const path = absolute(folder, (tool === 'read' ? args.filePath : args.path) ?? '.');
    const insideFolder = (await isInside(folder, path, false)) || (await isInside(toolOutputFolder, path, false));
    const glob = tool === 'glob' ? args.pattern : args.include;
    return { kind: 'read', insideFolder, what, paths: glob ? [path, absolute(path, glob)] : [path] };
  }
  if (!['write', 'edit', 'apply_patch'].includes(tool)) return { kind: 'other', what };
  const paths = tool === 'apply_patch' ? pathsInPatch(args.patchText) : [args.filePath];
  return { kind: 'edit', insideFolder: await editsInside(folder, paths), what, paths };
}

const isDenied = (path: string): boolean =>
  roots.some((root) => denyRead.some((pattern) => new RegExp(pattern).test(below(root, path)?.normalize() ?? '')));

/** To a file that it reads, OpenCode adds the AGENTS.md of that subfolder, even one that is denied or links anywhere. */
async function dropForbiddenInstructions(result: ToolResult): Promise<void> {
  const loaded = result.metadata?.loaded ?? [];
  if (loaded.length === 0) return;
  const real = await Promise.all(loaded.map((path) => realpath(path).catch(() => '/')));
  if (real.every((path) => isWithin(folder, path) && path.endsWith('.md')) && ![...loaded, ...real].some(isDenied))
    return;
  result.output = result.output.split('\n\n<system-reminder>\nInstructions from: ')[0] as string;
}

let usedTools = false;
/** The tools of one answer run at once. These keep a reply from passing news that its model has not read yet. */
let isReplying = false;
let gotNews = Promise.resolve(false);

async function addNews(result: ToolResult): Promise<boolean> {
  if (Buffer.byteLength(JSON.stringify(result.content ?? '')) > MAX_BYTES_BEFORE_NEWS) return false;
  const { kind, text } = await report('opencode', { kind: 'tool_ended' });
  if (kind !== 'news') return false;
  if (result.content) result.content.push({ type: 'text', text: text as string });
  else result.output += `\n${text}`;
  return true;
}

export const bridged = async () => ({
  // The config denies every tool, so that none runs unless this plugin has loaded.
  async config(config: { permission: object }) {
    config.permission = { '*': 'allow', ...projectPermissions, ...DENIED_TOOLS, 'bridge_*': 'allow' };
  },
  async 'tool.execute.before'({ tool }: { tool: string }, { args }: { args: ToolArguments }) {
    usedTools = true;
    if (tool === 'bridge_bridge_reply') {
      isReplying = true;
      if (await gotNews) throw new Error(REPLIED_BEFORE_NEWS);
    }
    if (NEEDS_NO_PERMISSION.test(tool)) return;
    const request = await requestOf(tool, args);
    const { allow, reason } = await askPermission('opencode', { kind: 'permission', request }, (answer) => answer);
    if (!allow) throw new Error(reason as string | undefined);
  },
  async 'tool.execute.after'(_: unknown, result: ToolResult) {
    await dropForbiddenInstructions(result);
    if (isReplying) return;
    // Only one result of an answer gets news, since the order in which tools end is not that of their results.
    gotNews = gotNews.then((got) => got || addNews(result));
    await gotNews;
  },
  // Commands such as git should find the user's own settings.
  async 'shell.env'(_: unknown, { env }: { env: Record<string, string> }) {
    for (const name of privateVariables) env[name] = '';
  },
  async 'chat.message'() {
    usedTools = false;
  },
  async 'chat.params'() {
    [isReplying, gotNews] = [false, Promise.resolve(false)];
    if (!usedTools) return;
    usedTools = false;
    const { kind } = await report('opencode', { kind: 'model_call' });
    if (kind === 'halt') throw new Error('bridged: the task has ended.');
  },
});
