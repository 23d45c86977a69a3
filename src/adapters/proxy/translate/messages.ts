// Anthropic's Messages, asked of a Chat Completions server.
import * as v from 'valibot';
import { parseInput } from '../../../core/operations/operation.ts';
import { jsonObject } from '../../../core/util/json.ts';
import type { ContentPart } from '../chat/types.ts';
import type { Translate } from '../translation.ts';
import { callEntry, chatRequest, chatTool, type Entry, imagePart, textPart, unsentPart } from './chat-request.ts';
import { messagesAnswer } from './messages-answer.ts';
import { COMMON_FIELDS, listOf, listOrText, oneOf } from './schemas.ts';
import { nameTools, type ToolName } from './tool-names.ts';

const asText = (text: string) => ({ type: 'text', text });

const Text = v.object({ type: v.literal('text'), text: v.string() });

const Image = v.object({
  type: v.literal('image'),
  source: oneOf([
    v.object({ type: v.literal('base64'), media_type: v.string(), data: v.string() }),
    v.object({ type: v.literal('url'), url: v.string() }),
  ]),
});

const Document = v.object({
  type: v.literal('document'),
  title: v.nullish(v.string()),
  source: oneOf([
    v.object({ type: v.literal('text'), data: v.string() }),
    v.object({ type: v.literal('content'), content: listOrText(listOf([Text, Image]), asText) }),
  ]),
});

const ToolReference = v.object({ type: v.literal('tool_reference'), tool_name: v.string() });

const ToolUse = v.object({ type: v.literal('tool_use'), id: v.string(), name: v.string(), input: jsonObject });

const ToolResult = v.object({
  type: v.literal('tool_result'),
  tool_use_id: v.string(),
  content: v.nullish(listOrText(listOf([Text, Image, Document, ToolReference]), asText), []),
  is_error: v.nullish(v.boolean()),
});

const Message = v.object({
  role: v.picklist(['system', 'user', 'assistant']),
  content: listOrText(listOf([Text, Image, Document, ToolUse, ToolResult]), asText),
});

/** Every other type of tool is one that Anthropic runs or defines. */
const Tool = v.object({
  type: v.literal('custom'),
  name: v.string(),
  description: v.nullish(v.string()),
  input_schema: jsonObject,
});

const ToolChoice = v.object({
  type: v.string(),
  name: v.nullish(v.string()),
  disable_parallel_tool_use: v.nullish(v.boolean()),
});

const Format = v.nullish(oneOf([v.object({ type: v.literal('json_schema'), schema: jsonObject })]));

const Body = v.object({
  ...COMMON_FIELDS,
  system: v.nullish(listOrText(listOf([Text]), asText), []),
  messages: v.array(Message),
  tools: v.nullish(listOf([Tool], 'custom'), []),
  tool_choice: v.nullish(ToolChoice, { type: 'auto' }),
  max_tokens: v.nullish(v.number()),
  stop_sequences: v.nullish(v.array(v.string())),
  output_config: v.nullish(v.object({ format: Format })),
  output_format: Format,
});

/** Claude Code's first system block. It differs between calls, which would spoil the server's prompt cache. */
const BILLING_LINE = /^x-anthropic-billing-header:.*\n*/;

export const translateMessages: Translate = (json) => {
  const body = parseInput(Body, json);
  const { model, stream, temperature, top_p, max_tokens, tool_choice, stop_sequences } = body;
  const { offered, flatName } = nameTools(body.tools);
  const system = body.system.map(({ text }) => textPart(text.replace(BILLING_LINE, '')));
  const format = body.output_config?.format ?? body.output_format;
  const request = chatRequest({
    entries: [{ role: 'system', parts: system }, ...body.messages.flatMap((message) => entriesOf(message, flatName))],
    tools: [...offered].map(([name, tool]) => chatTool(name, tool.description, tool.input_schema)),
    choice: choiceOf(tool_choice, flatName),
    oneCallAtATime: tool_choice.disable_parallel_tool_use === true,
    fields: {
      model,
      stream,
      temperature,
      top_p,
      max_tokens,
      stop: stop_sequences?.length ? stop_sequences : undefined,
      response_format: format && { type: 'json_schema', json_schema: { name: 'output', schema: format.schema } },
    },
  });
  return { request, ...messagesAnswer(model, offered) };
};

function choiceOf({ type, name }: v.InferOutput<typeof ToolChoice>, flatName: (tool: ToolName) => string) {
  if (type === 'any') return 'required';
  if (type === 'none') return 'none';
  return type === 'tool' && name ? { name: flatName({ name }) } : undefined;
}

function entriesOf({ role, content }: v.InferOutput<typeof Message>, flatName: (tool: ToolName) => string): Entry[] {
  const results: Entry[] = [];
  const parts: ContentPart[] = [];
  const calls: Entry[] = [];
  for (const block of content) {
    if (block.type === 'tool_use') calls.push(callEntry(block.id, flatName(block), JSON.stringify(block.input)));
    else if (block.type === 'tool_result') {
      const failure = block.is_error ? [textPart('The tool failed.')] : [];
      results.push({ role: 'tool', callId: block.tool_use_id, parts: [...failure, ...block.content.flatMap(partsOf)] });
    } else parts.push(...partsOf(block));
  }
  return [...results, ...(parts.length > 0 ? [{ role, parts }] : []), ...calls];
}

function partsOf(
  block: v.InferOutput<typeof Text | typeof Image | typeof Document | typeof ToolReference>,
): ContentPart[] {
  if (block.type === 'text') return [textPart(block.text)];
  if (block.type === 'tool_reference') return [textPart(`You can now call ${block.tool_name}.`)];
  if (block.type === 'image') {
    const { source } = block;
    if (!source) return [unsentPart('An image')];
    return [imagePart(source.type === 'url' ? source.url : `data:${source.media_type};base64,${source.data}`)];
  }
  const { source, title } = block;
  if (!source) return [unsentPart(title ? `The document "${title}"` : 'A document')];
  const parts = source.type === 'text' ? [textPart(source.data)] : source.content.flatMap(partsOf);
  return title ? [textPart(title), ...parts] : parts;
}
