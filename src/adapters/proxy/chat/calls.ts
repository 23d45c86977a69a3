// Puts tool calls together from a stream's deltas.

import { randomInt } from 'node:crypto';
import { brokenAnswer } from '../failure.ts';
import { asObject, asText, withoutEmpty } from '../json.ts';
import type { Json } from '../translation.ts';
import { isObjectText } from './message.ts';

export interface DraftCall {
  index?: unknown;
  id?: string;
  name: string;
  arguments: string;
  extra?: Json;
}

/** A call is held until the answer ends, so one that never ends must not fill the memory. */
const MOST_ARGUMENTS = 32 * 1024 * 1024;
const ID_CHARS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789';

/** Nine letters and digits, which is all that Mistral accepts. */
export const newCallId = (): string => Array.from({ length: 9 }, () => ID_CHARS[randomInt(ID_CHARS.length)]).join('');

function readPiece({ index, id, type: _, function: called, ...extra }: Json): DraftCall {
  const { name, arguments: given } = asObject(called);
  const text = typeof given === 'string' ? given : JSON.stringify(given ?? undefined);
  return { index, id: asText(id), name: asText(name), arguments: text ?? '', extra: withoutEmpty(extra) };
}

/** The call that a piece may belong to. Neither an index nor an id is enough, since servers omit and repeat both. */
function callOf(calls: DraftCall[], { index, id, name }: DraftCall): DraftCall | undefined {
  const atIndex = calls.filter((call) => typeof index !== 'number' || (call.index ?? index) === index).reverse();
  const [latest] = atIndex;
  if (!id) return latest;
  return atIndex.find((call) => call.id === id) ?? (latest?.id && name ? undefined : latest);
}

export function addPiece(calls: DraftCall[], delta: Json, offered: string[]): void {
  const piece = readPiece(delta);
  const call = callOf(calls, piece);
  if (!call) {
    if (piece.id || piece.name || piece.arguments) calls.push(piece);
    return;
  }
  if (call.name && piece.name && piece.name !== call.name) {
    const joined = call.name + piece.name;
    if (call.arguments || !offered.some((name) => name.startsWith(joined))) return void calls.push(piece);
    call.name = joined;
  }
  if (/^\s*\{/.test(piece.arguments) && isObjectText(call.arguments)) {
    // Some servers start with `{}`, or end by sending the whole call again. Anything else is another call.
    const isSameCall = !piece.name || (piece.id && piece.id === call.id);
    if (!isSameCall || !['{}', piece.arguments].includes(call.arguments)) {
      return void calls.push({ ...piece, name: call.name });
    }
    call.arguments = '';
  }
  call.id ||= piece.id;
  call.name ||= piece.name;
  call.arguments += piece.arguments;
  call.extra = { ...call.extra, ...piece.extra };
  if (call.arguments.length > MOST_ARGUMENTS) throw brokenAnswer('The gateway sent a tool call of more than 32 MiB.');
}
