// Codex has only command hooks. This one serves every event, and adds the details that Codex leaves out.

import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readFile, stat, writeFile } from 'node:fs/promises';
import { isAbsolute } from 'node:path';
import { json, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { writeAnswer } from '../hook-answer.ts';
import { askPermission, report } from '../scripts/client.ts';
import { absolute, editsInside, pathsInPatch } from '../scripts/edits.ts';
import { readSettings } from '../scripts/settings.ts';

export interface HookSettings {
  folder: string;
  inTerminal: boolean;
  /** Set where Codex has no sandbox of its own, and so would run commands and patches without asking. */
  asksBeforeTools: boolean;
  /** Holds the latest patch's hash, and the folder that its paths start from. */
  patchFolderFile: string;
}

interface CodexEvent {
  hook_event_name: string;
  cwd: string;
  transcript_path: string;
  turn_id?: string;
  tool_name?: string;
  tool_use_id?: string;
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

const { folder, inTerminal, asksBeforeTools, patchFolderFile } = readSettings<HookSettings>();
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

/** Returns what the model said just before this tool call, and whether the call is the first of the model's answer. */
async function findCallInTranscript(): Promise<{ said: string; isFirst: boolean } | undefined> {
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
  return { said, isFirst: !items[before]?.type.endsWith('_call') };
}

/** Asks as the PermissionRequest hook would, and answers as PreToolUse must. */
async function askBeforeTool(): Promise<object> {
  const answer = await askPermission('codex', { ...event, hook_event_name: 'PermissionRequest' }, writeAnswer);
  const { decision } = answer.hookSpecificOutput as { decision: { behavior: string; message: string } };
  return decision.behavior === 'allow' ? {} : writeAnswer({ kind: 'block', reason: decision.message });
}

async function beforeTool(): Promise<object> {
  const call = await findCallInTranscript().catch(() => undefined);
  await reportOutput(call?.said);
  if (inTerminal) await report('codex', event);
  const isCounted = call?.isFirst && event.tool_name !== 'mcp__bridge__bridge_reply';
  const { stopReason } = isCounted ? await report('codex', { hook_event_name: 'ModelCall' }) : { stopReason: '' };
  if (!stopReason) return isAskedBefore ? askBeforeTool() : {};
  // This hook cannot end the turn, so it delays the tool until bridged's interrupt arrives.
  await sleep(INTERRUPT_WAIT_MS);
  return writeAnswer({ kind: 'block', reason: String(stopReason) });
}

async function answer(): Promise<object> {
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
