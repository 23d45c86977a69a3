import { asText, objectsIn, without } from '../json.ts';
import type { Json } from '../translation.ts';
import { REASONING_LISTS } from './message.ts';
import type { Chunk } from './types.ts';

/** The field that grows, in each type of reasoning block that is streamed in pieces. Other types come whole. */
const GROWING_FIELD = new Map<unknown, string>([
  ['reasoning.text', 'text'],
  ['reasoning.summary', 'summary'],
  ['thinking', 'thinking'],
]);

/** A signature ends a block, and holds only for exactly that block's text. */
function addBlocks(blocks: Json[], [next, ...rest]: Json[]): Json[] {
  if (!next) return blocks;
  const last = blocks.at(-1);
  const field = GROWING_FIELD.get(next.type);
  const differs = (name: string): boolean => (last?.[name] ?? next[name]) !== (next[name] ?? last?.[name]);
  if (!last || !field || last.signature || ['type', 'index', 'id'].some(differs)) return [...blocks, next, ...rest];
  const [before, added] = [asText(last[field]), asText(next[field])];
  // The piece with the signature may repeat the whole text.
  const text = next.signature && added === before ? before : before + added;
  const given = Object.entries(next).filter(([, value]) => value !== null);
  return [...blocks.slice(0, -1), { ...last, ...Object.fromEntries(given), [field]: text }, ...rest];
}

export function addDelta(message: Json, delta: Json): Json {
  const added = Object.entries(delta).map(([name, value]) => {
    const before = message[name];
    if (name === 'content' || name === 'reasoning_content') return [name, asText(before) + asText(value)];
    if (REASONING_LISTS.includes(name)) return [name, addBlocks(objectsIn(before), objectsIn(value))];
    return [name, Array.isArray(before) ? before.concat(value) : value];
  });
  return { ...message, ...Object.fromEntries(added) };
}

/** The body of an answer that is not streamed. */
export async function wholeAnswer(chunks: AsyncIterable<Chunk>): Promise<Json> {
  let body: Json = {};
  let choice: Json = {};
  let message: Json = { role: 'assistant', content: null };
  for await (const chunk of chunks) {
    const { delta, ...rest } = chunk.choices[0];
    body = { ...body, ...without(chunk, ['choices']) };
    choice = { ...choice, ...rest };
    message = addDelta(message, delta);
  }
  if (message.tool_calls) message.tool_calls = objectsIn(message.tool_calls).map((call) => without(call, ['index']));
  return { ...body, object: 'chat.completion', choices: [{ ...choice, message }] };
}
