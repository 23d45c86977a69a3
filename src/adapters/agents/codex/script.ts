// Codex has only command hooks. This one serves every event, and adds the details that Codex leaves out.

import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readFile, stat, writeFile } from 'node:fs/promises';
import { isAbsolute } from 'node:path';
import { json, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { absolute } from '../../../core/policy/files.ts';
import { writeAnswer } from '../hook-answer.ts';
import { askPermission, checkTool, REPLIED_BEFORE_NEWS, report } from '../scripts/client.ts';
import { editsInside, pathsInPatch } from '../scripts/edits.ts';
import { readSettings } from '../scripts/settings.ts';

export interface HookSettings {
  folder: string;
  inTerminal: boolean;
  /** Set where Codex has no sandbox of its own, and so would run commands and patches without asking. */
  asksBeforeTools: boolean;
  hasDenials: boolean;
  /** Holds the id of the latest command that was allowed as a patch. */
  allowedCallFile: string;
  /** Holds the latest patch's hash, and the folder that its paths start from. */
  patchFolderFile: string;
  /** Holds the id of the latest tool call that was followed by news. */
  newsCallFile: string;
}

interface CodexEvent {
  hook_event_name: string;
  cwd: string;
  transcript_path: string;
  turn_id?: string;
  tool_name?: string;
  tool_use_id?: string;
  parent_tool_use_id?: string;
  tool_input: { command: string };
  last_assistant_message?: string;
  patch?: { paths: string[]; insideFolder: boolean };
}

interface TranscriptItem {
  type: string;
  role?: string;
  call_id?: string;
  content: { text: string }[];
}

const TRANSCRIPT_TAIL_BYTES = 2 ** 20;
const INTERRUPT_WAIT_MS = 5000;

const { folder, inTerminal, asksBeforeTools, hasDenials, allowedCallFile, patchFolderFile, newsCallFile } =
  readSettings<HookSettings>();
const event = (await json(process.stdin)) as CodexEvent;
const isAskedBefore = asksBeforeTools && ['Bash', 'apply_patch'].includes(event.tool_name ?? '');

async function reportOutput(said: string | undefined): Promise<void> {
  if (inTerminal && said) await report('codex', { hook_event_name: 'Said', turn_id: event.turn_id, said });
}

/** Only PreToolUse names the folder that a patch's paths start from, so it is saved for the PermissionRequest. */
async function describePatch(patch: string): Promise<CodexEvent['patch']> {
  const hash = createHash('sha256').update(patch).digest('hex');
  if (event.hook_event_name === 'PreToolUse') await writeFile(patchFolderFile, hash + event.cwd, { mode: 0o600 });
  const saved = await readFile(patchFolderFile, 'utf8').catch(() => '');
  const from = saved.startsWith(hash) ? saved.slice(hash.length) : undefined;
  const paths = pathsInPatch(patch).map((path) => (from ? absolute(from, path) : path));
  return { paths, insideFolder: paths.every(isAbsolute) && (await editsInside(folder, paths)) };
}

/** Returns what the model said just before this tool call, and which calls came before it in the model's answer. */
async function findCallInTranscript(): Promise<{ said: string; isFirst: boolean; earlier: unknown[] } | undefined> {
  const start = Math.max(0, (await stat(event.transcript_path)).size - TRANSCRIPT_TAIL_BYTES);
  const items: TranscriptItem[] = (await text(createReadStream(event.transcript_path, { start })))
    .split('\n')
    .slice(1, -1)
    .map((line) => JSON.parse(line))
    .filter(({ type }) => type === 'response_item')
    .map(({ payload }) => payload);
  const at = items.findIndex(({ call_id }) => call_id === event.tool_use_id);
  if (at < 0) return undefined;
  const before = items.slice(0, at).findLastIndex(({ type, role }) => type !== 'reasoning' && role !== 'assistant');
  const messages = items.slice(before + 1, at).filter(({ role }) => role);
  const said = messages.flatMap(({ content }) => content.map((part) => part.text)).join('\n');
  const lastInput = items
    .slice(0, at)
    .findLastIndex(({ type, role = 'assistant' }) => type.endsWith('_output') || role !== 'assistant');
  const earlier = items.slice(lastInput + 1, at).map(({ call_id }) => call_id);
  return { said, isFirst: !items[before]?.type.endsWith('_call'), earlier };
}

/** The patch of a command that is nothing but `apply_patch` with a quoted here-document. */
function patchInCommand(): string | undefined {
  const [first = '', ...lines] = event.tool_input.command.trim().split('\n');
  const delimiter = /^apply_patch *<< *(['"])(\w+)\1$/.exec(first)?.[2];
  return delimiter && lines.indexOf(delimiter) === lines.length - 1 ? lines.slice(0, -1).join('\n') : undefined;
}

/**
 * Asks as the PermissionRequest hook would, and answers as PreToolUse must. A patch in a command comes twice, as the
 * command and then as its child. It is judged the first time, since Codex may also just run the command.
 */
async function askBeforeTool(): Promise<object> {
  if ((await readFile(allowedCallFile, 'utf8').catch(() => null)) === event.parent_tool_use_id) return {};
  const command = event.tool_name === 'Bash' && patchInCommand();
  const asPatch = command && { tool_name: 'apply_patch', tool_input: { command }, patch: await describePatch(command) };
  const request = { ...event, ...asPatch, hook_event_name: 'PermissionRequest' };
  const { hookSpecificOutput } = await askPermission('codex', request, writeAnswer);
  const { decision } = hookSpecificOutput as { decision: { behavior: string; message: string } };
  if (decision.behavior !== 'allow') return writeAnswer({ kind: 'block', reason: decision.message });
  if (asPatch) await writeFile(allowedCallFile, event.tool_use_id ?? '', { mode: 0o600 });
  return {};
}

async function beforeTool(): Promise<object> {
  const call = await findCallInTranscript().catch(() => undefined);
  await reportOutput(call?.said);
  const checked = hasDenials ? await checkTool('codex', event) : {};
  if (inTerminal && !hasDenials) await report('codex', event);
  const isReply = event.tool_name === 'mcp__bridge__bridge_reply';
  if (isReply && call?.earlier.includes(await readFile(newsCallFile, 'utf8').catch(() => null)))
    return writeAnswer({ kind: 'block', reason: REPLIED_BEFORE_NEWS });
  const isCounted = call?.isFirst && !isReply;
  const { stopReason } = isCounted ? await report('codex', { hook_event_name: 'ModelCall' }) : { stopReason: '' };
  if (!stopReason) return isAskedBefore && !checked.decision ? askBeforeTool() : checked;
  // This hook cannot end the turn, so it delays the tool until bridged's interrupt arrives.
  await sleep(INTERRUPT_WAIT_MS);
  return writeAnswer({ kind: 'block', reason: String(stopReason) });
}

/** The tool's output is not posted, since it can be of any size. */
async function afterTool(): Promise<object> {
  const news = await report('codex', { hook_event_name: 'PostToolUse' });
  const callId = event.parent_tool_use_id ?? event.tool_use_id ?? '';
  if (news.hookSpecificOutput) await writeFile(newsCallFile, callId, { mode: 0o600 }).catch(() => {});
  return news;
}

async function answer(): Promise<object> {
  if (event.hook_event_name === 'PostToolUse') return afterTool();
  if (event.tool_name === 'apply_patch') event.patch = await describePatch(event.tool_input.command);
  if (event.hook_event_name === 'PreToolUse') return beforeTool();
  if (event.hook_event_name === 'PermissionRequest')
    return isAskedBefore
      ? writeAnswer({ kind: 'permission', allow: true })
      : askPermission('codex', event, writeAnswer);
  if (event.hook_event_name === 'Stop') await reportOutput(event.last_assistant_message);
  return report('codex', event);
}

// Codex runs the tool if this hook fails.
const onFailure = (error: Error): object =>
  event.hook_event_name === 'PreToolUse'
    ? writeAnswer({ kind: 'block', reason: `bridged's hook failed: ${error.message}` })
    : Promise.reject(error);

console.log(JSON.stringify(await answer().catch(onFailure)));
