import type { Launch, Mode } from '../../../core/ports/run.ts';
import { clientSource, pathsSource } from '../hook-scripts.ts';
import { codexHooks } from './hooks.ts';

/** Codex has only command hooks. This one serves every event, and adds what Codex leaves out of them. */
export const hookScript = ({ worker, dir }: Launch, mode: Mode): string => String.raw`
${clientSource('codex', codexHooks)}
${pathsSource(worker.cwd)}
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readFile, stat, writeFile } from 'node:fs/promises';
import { json, text } from 'node:stream/consumers';
const IN_TERMINAL = ${mode === 'terminal'};
const PATCH_FOLDER = ${JSON.stringify(dir)} + '/patch-folder';
const event = await json(process.stdin);
const say = (said) => IN_TERMINAL && said && tell({ hook_event_name: 'Said', turn_id: event.turn_id, said });

// Only PreToolUse says which folder a patch's paths start from, so that is kept for the PermissionRequest.
async function describePatch() {
  const patch = event.tool_input.command;
  const hash = createHash('sha256').update(patch).digest('hex');
  if (event.hook_event_name === 'PreToolUse') await writeFile(PATCH_FOLDER, hash + event.cwd, { mode: 0o600 });
  const kept = await readFile(PATCH_FOLDER, 'utf8').catch(() => '');
  const from = kept.startsWith(hash) ? kept.slice(hash.length) : undefined;
  const paths = patchedBy(patch).map((path) => (from ? absolute(path, from) : path));
  return { paths, insideFolder: paths.length > 0 && paths.every((path) => isAbsolute(path) && isInside(path, true)) };
}

// From the transcript: what the model said before this tool call, and whether that is the first of its answer.
async function leadUp() {
  const start = Math.max(0, (await stat(event.transcript_path)).size - 2 ** 20);
  const lines = (await text(createReadStream(event.transcript_path, { start }))).split('\n').slice(1, -1);
  const items = lines.map((line) => JSON.parse(line)).filter(({ type }) => type === 'response_item').map(({ payload }) => payload);
  const at = items.findIndex(({ call_id }) => call_id === event.tool_use_id);
  const before = items.findLastIndex(({ type, role }, index) => index < at && type !== 'reasoning' && role !== 'assistant');
  if (at < 0) return {};
  const said = items.slice(before + 1, at).filter(({ role }) => role).flatMap(({ content }) => content.map((part) => part.text));
  return { said: said.join('\n'), isFirst: !items[before]?.type.endsWith('_call') };
}

async function beforeTool() {
  const { said, isFirst } = await leadUp().catch(() => ({}));
  await say(said);
  if (IN_TERMINAL) await tell(event);
  if (!isFirst || event.tool_name === 'mcp__bridge__bridge_reply') return {};
  const { stopReason } = await tell({ hook_event_name: 'ModelCall' });
  if (!stopReason) return {};
  // No hook can end a turn from here, so this holds it until bridged's interrupt comes.
  await sleep(5000);
  return { decision: 'block', reason: stopReason };
}

if (event.tool_name === 'apply_patch') event.patch = await describePatch();
if (event.hook_event_name === 'Stop') await say(event.last_assistant_message);
const handle = { PreToolUse: beforeTool, PermissionRequest: ask }[event.hook_event_name] ?? tell;
console.log(JSON.stringify(await handle(event)));
`;
