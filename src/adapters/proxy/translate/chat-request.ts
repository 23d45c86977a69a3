import type { ChatMessage, ChatRequest, ChatTool, ContentPart, ToolCall } from '../chat/types.ts';
import type { Json } from '../translation.ts';

/** A piece of the worker's history, before Chat's rules on images and assistant messages are applied. */
export type Entry =
  | { role: 'system' | 'user' | 'assistant'; parts: ContentPart[] }
  | { role: 'assistant'; parts: []; call: ToolCall }
  | { role: 'tool'; parts: ContentPart[]; callId: string };

export const textPart = (text: string): ContentPart => ({ type: 'text', text });

export const imagePart = (url: string): ContentPart => ({ type: 'image_url', image_url: { url } });

export const unsentPart = (what: string): ContentPart => textPart(`[${what} could not be sent to this model.]`);

export const callEntry = (id: string, name: string, args: string): Entry => ({
  role: 'assistant',
  parts: [],
  call: { id, type: 'function', function: { name, arguments: args } },
});

export function chatTool(name: string, description?: string | null, schema?: Json | null): ChatTool {
  // Some servers refuse `$schema`, or an object with no `properties`.
  const { $schema: _, ...parameters } = { type: 'object', properties: {}, ...schema } as Json;
  return { type: 'function', function: { name, ...(description && { description }), parameters } };
}

interface Call {
  entries: Entry[];
  tools: ChatTool[];
  /** Absent where the model chooses. */
  choice: 'none' | 'required' | { name: string } | undefined;
  oneCallAtATime: boolean;
  /** More fields, under Chat's names. Those with no value are left out. */
  fields: Json;
}

/** Leaves out every default, since the strictest servers refuse fields that they do not know. */
export function chatRequest({ entries, tools, choice, oneCallAtATime, fields }: Call): ChatRequest {
  const isOffered = (name: string) => tools.some((tool) => tool.function.name === name);
  const named =
    typeof choice === 'object' && isOffered(choice.name) ? { type: 'function', function: choice } : undefined;
  const toolFields = {
    tools,
    tool_choice: typeof choice === 'string' ? choice : named,
    parallel_tool_calls: oneCallAtATime ? false : undefined,
  };
  const given = Object.entries({ ...fields, ...(tools.length > 0 && toolFields) }).filter(([, value]) => value != null);
  return { ...Object.fromEntries(given), messages: chatMessages(entries) };
}

const textOf = (parts: ContentPart[], separator: string): string =>
  parts.flatMap(({ text }) => text || []).join(separator);

const isImage = (part: ContentPart): boolean => part.type === 'image_url';

function chatMessages(entries: Entry[]): ChatMessage[] {
  const messages: ChatMessage[] = [];
  // Only a user message may hold images, and none may come between the results of one message's calls.
  const waiting: ContentPart[] = [];
  for (const [index, entry] of entries.entries()) {
    const images = entry.parts.filter(isImage);
    const text = textOf(entry.parts, '\n\n');
    if (entry.role === 'assistant') addToAssistant(messages, entry);
    else if (entry.role === 'tool') {
      const content = text || (images.length > 0 ? 'The result is in the next user message.' : '');
      messages.push({ role: 'tool', tool_call_id: entry.callId, content });
      if (images.length > 0) waiting.push(textPart(`From the result of tool call ${entry.callId}:`), ...images);
    } else if (entry.role === 'user' && images.length > 0) {
      messages.push({ role: 'user', content: entry.parts.filter((part) => part.text !== '') });
    } else {
      if (text) messages.push({ role: entry.role, content: text });
      waiting.push(...images);
    }
    if (waiting.length > 0 && entries[index + 1]?.role !== 'tool')
      messages.push({ role: 'user', content: waiting.splice(0) });
  }
  return messages;
}

/** Rebuilds the one message that the server sent. Its text must be exact, since its reasoning is looked up by that. */
function addToAssistant(messages: ChatMessage[], entry: Entry): void {
  const text = textOf(entry.parts, '');
  if (!text && !('call' in entry)) return;
  let message = messages.at(-1);
  if (message?.role !== 'assistant') {
    message = { role: 'assistant', content: null };
    messages.push(message);
  }
  if ('call' in entry) message.tool_calls = [...(message.tool_calls ?? []), entry.call];
  else message.content = `${message.content ?? ''}${text}`;
}
