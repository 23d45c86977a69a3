// Some servers refuse a history without the reasoning that they sent, and others refuse any field that they did not
// send. Agents drop or rename those fields, so the proxy remembers each answer's own.

import { closeSync, constants, fstatSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { sha256 } from '../../../core/util/hashing.ts';
import { withoutWhitespace } from '../../../core/util/text.ts';
import { asObject, asText, fieldsWhere, jsonIn, objectsIn, without } from '../json.ts';
import type { Json } from '../translation.ts';
import { REASONING_AS_SENT, REASONING_FIELDS, REASONING_LISTS, type ReasoningAsSent, textOf } from './message.ts';
import type { ChatMessage, Chunk, ToolCall } from './types.ts';
import { addDelta } from './whole.ts';

export interface ReasoningLog {
  /** Whether an answer had a tool call with this id. */
  has(id: string): boolean;
  /** Gives each assistant message the reasoning that this gateway sent with it, and no other. */
  restore(messages: ChatMessage[], gateway: string): ChatMessage[];
  /** Passes on the chunks of `readChunks`. The answer is stored before its last chunk is yielded. */
  record(chunks: AsyncIterable<Chunk>, gateway: string): AsyncGenerator<Chunk>;
}

interface Entry {
  /** Its calls' ids, or else its text's hash. */
  keys: string[];
  /** A hash, since a URL may hold a secret. */
  gateway: string;
  fields: Json;
  /** Each call's `extra_content`, in the order of `keys`. */
  extras: unknown[];
}

/** The oldest answers are forgotten beyond this, which is more than a context window holds. */
const MOST_BYTES = 8 * 1024 * 1024;
const MOST_FILE_BYTES = 2 * MOST_BYTES;
/** A text is known by its start, so that a long one need not be held. */
const KEY_CHARS = 1000;
const KEPT_CHARS = 16 * KEY_CHARS;
const { O_APPEND, O_CREAT, O_NOFOLLOW, O_NONBLOCK, O_RDONLY, O_TRUNC, O_WRONLY } = constants;

/** The worker can reach the file, so a link is not followed and a pipe is not waited for. */
function withFile(file: string | undefined, flags: number, use: (fd: number) => void): void {
  if (!file) return;
  let fd: number | undefined;
  try {
    fd = openSync(file, flags | O_NOFOLLOW | O_NONBLOCK, 0o600);
    if (fstatSync(fd).isFile()) use(fd);
  } catch {
    // The folder may be gone, or the disk full. Memory serves until a restart.
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

function keysOf({ tool_calls, content }: Json): string[] {
  const ids = objectsIn(tool_calls).map(({ id }) => asText(id));
  if (ids.length > 0) return ids;
  // Agents trim a text, and join its parts in their own ways.
  const text = withoutWhitespace(textOf(content).trimStart().slice(0, KEPT_CHARS)).slice(0, KEY_CHARS);
  return text ? [`text:${sha256(text)}`] : [];
}

/** Starts with the line break, so that it does not join a torn line. */
const lineOf = (entry: Entry): string => `\n${JSON.stringify(entry)}`;

export function reasoningLog(file?: string): ReasoningLog {
  const byKey = new Map<string, Entry>();
  const sizes = new Map<Entry, number>();
  /** Each gateway, with the name of a field that it has sent. */
  const sent = new Set<string>();
  let bytes = 0;

  function remember(entry: Entry, line: string): void {
    for (const key of entry.keys) byKey.set(key, entry);
    for (const name of Object.keys(entry.fields)) sent.add(`${entry.gateway} ${name}`);
    if (entry.extras.some(Boolean)) sent.add(`${entry.gateway} extra_content`);
    sizes.set(entry, Buffer.byteLength(line));
    bytes += Buffer.byteLength(line);
    for (const [oldest, size] of sizes) {
      if (bytes <= MOST_BYTES) break;
      for (const key of oldest.keys) if (byKey.get(key) === oldest) byKey.delete(key);
      sizes.delete(oldest);
      bytes -= size;
    }
  }

  function store(entry: Entry): void {
    const line = lineOf(entry);
    remember(entry, line);
    withFile(file, O_WRONLY | O_CREAT | O_APPEND, (fd) => {
      if (fstatSync(fd).size + Buffer.byteLength(line) <= MOST_FILE_BYTES) return writeFileSync(fd, line);
      withFile(file, O_WRONLY | O_TRUNC, (emptied) => writeFileSync(emptied, [...sizes.keys()].map(lineOf).join('')));
    });
  }

  function restored(message: ChatMessage, gateway: string): ChatMessage {
    const entry = keysOf(message)
      .map((key) => byKey.get(key))
      .find(Boolean);
    const own = entry?.gateway === gateway ? entry : undefined;
    // Of an answer that is not remembered, the agent's copy is the best there is.
    const drops = (name: string): boolean => entry !== undefined || !sent.has(`${gateway} ${name}`);
    const calls = (objectsIn(message.tool_calls) as ToolCall[]).map((call) => {
      const extra_content = own?.extras[own.keys.indexOf(call.id)];
      return extra_content ? { ...call, extra_content } : without(call, ['extra_content'].filter(drops));
    });
    return {
      ...without(message, REASONING_FIELDS.filter(drops)),
      ...own?.fields,
      ...(calls.length > 0 && { tool_calls: calls }),
    };
  }

  withFile(file, O_RDONLY, (fd) => {
    if (fstatSync(fd).size > MOST_FILE_BYTES) return;
    for (const line of readFileSync(fd, 'utf8').split('\n')) {
      const { keys, gateway, fields, extras } = asObject(jsonIn(line));
      if (!Array.isArray(keys) || !Array.isArray(extras)) continue;
      const reasoning = fieldsWhere(asObject(fields), (name) => REASONING_FIELDS.includes(name));
      remember({ keys, gateway: asText(gateway), fields: reasoning, extras }, line);
    }
  });

  return {
    has: (id) => byKey.has(id),
    restore(messages, gateway) {
      const hash = sha256(gateway);
      return messages.map((message) => (message.role === 'assistant' ? restored(message, hash) : message));
    },
    async *record(chunks, gateway) {
      let message: Json = {};
      for await (const chunk of chunks) {
        const [{ delta, finish_reason }] = chunk.choices;
        const isLong = asText(message.content).length > KEPT_CHARS;
        message = addDelta(message, without(delta, isLong ? ['reasoning_content', 'content'] : ['reasoning_content']));
        const keys = finish_reason ? keysOf(message) : [];
        if (keys.length > 0) {
          const lists = fieldsWhere(message, (name) => REASONING_LISTS.includes(name));
          const fields = { ...(chunk as ReasoningAsSent)[REASONING_AS_SENT], ...lists };
          const extras = objectsIn(message.tool_calls).map((call) => call.extra_content);
          store({ keys, gateway: sha256(gateway), fields, extras });
        }
        yield chunk;
      }
    },
  };
}
