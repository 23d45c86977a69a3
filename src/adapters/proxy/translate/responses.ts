// OpenAI's Responses, asked of a Chat Completions server.
import * as v from 'valibot';
import { parseInput } from '../../../core/operations/operation.ts';
import { jsonObject } from '../../../core/util/json.ts';
import type { ContentPart } from '../chat/types.ts';
import type { Json, Translate } from '../translation.ts';
import { callEntry, chatRequest, type Entry, imagePart, textPart, unsentPart } from './chat-request.ts';
import { responsesAnswer } from './responses-answer.ts';
import { functionFor, TOOL_SEARCH, Tools } from './responses-tools.ts';
import { COMMON_FIELDS, listOf, listOrText, oneOf } from './schemas.ts';
import { nameTools, type ToolName } from './tool-names.ts';

const Content = listOrText(
  listOf([
    v.object({ type: v.literal('input_text'), text: v.string() }),
    v.object({ type: v.literal('output_text'), text: v.string() }),
    v.object({ type: v.literal('refusal'), refusal: v.string() }),
    v.object({ type: v.literal('input_image'), image_url: v.nullish(v.string()) }),
    v.object({ type: v.literal('input_file'), filename: v.nullish(v.string()), file_data: v.nullish(v.string()) }),
  ]),
  (text) => ({ type: 'input_text', text }),
);

const toolName = { name: v.string(), namespace: v.nullish(v.string()) };
const call_id = v.string();

const Items = listOf(
  [
    v.object({
      type: v.literal('message'),
      role: v.picklist(['system', 'developer', 'user', 'assistant']),
      content: Content,
    }),
    v.object({ type: v.literal('function_call'), call_id, ...toolName, arguments: v.string() }),
    v.object({ type: v.literal('function_call_output'), call_id: v.nullish(call_id), output: Content }),
    v.object({ type: v.literal('custom_tool_call'), call_id, ...toolName, input: v.string() }),
    v.object({ type: v.literal('custom_tool_call_output'), call_id, output: Content }),
    // A search that a server ran has no call_id.
    v.object({ type: v.literal('tool_search_call'), call_id: v.nullish(call_id), arguments: v.unknown() }),
    v.object({ type: v.literal('tool_search_output'), call_id: v.nullish(call_id), tools: Tools }),
    v.object({ type: v.literal('additional_tools'), tools: Tools }),
  ],
  'message',
);

const ToolChoice = v.lazy((input) =>
  typeof input === 'string'
    ? v.picklist(['auto', 'none', 'required'])
    : oneOf([
        v.object({ type: v.literal('function'), ...toolName }),
        v.object({ type: v.literal('custom'), ...toolName }),
      ]),
);

const Format = oneOf([
  v.object({ type: v.literal('json_object') }),
  v.object({ type: v.literal('json_schema'), name: v.string(), schema: jsonObject, strict: v.nullish(v.boolean()) }),
]);

const notStored = v.optional(v.null('a Chat Completions server stores nothing, so send the whole history in `input`'));

const Body = v.object({
  ...COMMON_FIELDS,
  previous_response_id: notStored,
  conversation: notStored,
  instructions: v.nullish(v.string(), ''),
  input: listOrText(Items, (content) => ({ role: 'user', content })),
  tools: v.nullish(Tools, []),
  tool_choice: v.nullish(ToolChoice),
  parallel_tool_calls: v.nullish(v.boolean()),
  max_output_tokens: v.nullish(v.number()),
  text: v.nullish(v.object({ format: v.nullish(Format) })),
});

export const translateResponses: Translate = (json) => {
  const body = parseInput(Body, json);
  const { model, stream, temperature, top_p, input } = body;
  const { offered, flatName } = nameTools([
    ...body.tools,
    ...input.flatMap((item) => ('tools' in item ? item.tools : [])),
  ]);
  const choice = body.tool_choice === 'auto' ? undefined : (body.tool_choice ?? undefined);
  const request = chatRequest({
    entries: [
      { role: 'system', parts: [textPart(body.instructions)] },
      ...input.flatMap((item) => entryOf(item, flatName) ?? []),
    ],
    tools: [...offered].map(([name, tool]) => functionFor(name, tool)),
    choice: typeof choice === 'object' ? { name: flatName(choice) } : choice,
    oneCallAtATime: body.parallel_tool_calls === false,
    fields: {
      model,
      stream,
      temperature,
      top_p,
      max_tokens: body.max_output_tokens,
      response_format: body.text?.format && formatOf(body.text.format),
    },
  });
  return { request, ...responsesAnswer(model, offered) };
};

function formatOf(format: NonNullable<v.InferOutput<typeof Format>>): Json {
  if (format.type === 'json_object') return format;
  const { type, name, schema, strict } = format;
  return { type, json_schema: { name, schema, ...(strict && { strict }) } };
}

function entryOf(item: v.InferOutput<typeof Items>[number], flatName: (tool: ToolName) => string): Entry | undefined {
  switch (item.type) {
    case 'message':
      return { role: item.role === 'developer' ? 'system' : item.role, parts: item.content.map(partOf) };
    case 'function_call':
      return callEntry(item.call_id, flatName(item), item.arguments);
    case 'custom_tool_call':
      return callEntry(item.call_id, flatName(item), JSON.stringify({ input: item.input }));
    case 'function_call_output':
    case 'custom_tool_call_output': {
      const parts = item.output.map(partOf);
      return item.call_id ? { role: 'tool', callId: item.call_id, parts } : { role: 'user', parts };
    }
    case 'tool_search_call':
      if (!item.call_id) return undefined;
      return callEntry(item.call_id, flatName(TOOL_SEARCH), JSON.stringify(item.arguments ?? {}));
    case 'tool_search_output': {
      if (!item.call_id) return undefined;
      const found = item.tools.map(flatName).join(', ');
      const text = found ? `You can now call ${found}.` : 'No tool was found.';
      return { role: 'tool', callId: item.call_id, parts: [textPart(text)] };
    }
    case 'additional_tools':
      return undefined;
  }
}

function partOf(part: v.InferOutput<typeof Content>[number]): ContentPart {
  if (part.type === 'refusal') return textPart(part.refusal);
  if (part.type === 'input_image') return part.image_url ? imagePart(part.image_url) : unsentPart('An image');
  if (part.type !== 'input_file') return textPart(part.text);
  const text = textOfFile(part.file_data ?? '');
  if (text === undefined) return unsentPart(part.filename ? `The file "${part.filename}"` : 'A file');
  return textPart(part.filename ? `${part.filename}\n\n${text}` : text);
}

function textOfFile(dataUrl: string): string | undefined {
  const head = /^data:text\/[^,]*;base64,/.exec(dataUrl)?.[0];
  return (head && Buffer.from(dataUrl.slice(head.length), 'base64').toString()) || undefined;
}
