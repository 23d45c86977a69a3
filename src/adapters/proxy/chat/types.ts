// OpenAI's Chat Completions, as far as bridged reads it. Every object may have more fields, which are passed on.

type Open<Fields> = Fields & Record<string, unknown>;

export type ContentPart = Open<{ type: string; text?: string; image_url?: { url: string } }>;

export type ToolCall = Open<{ id: string; type: 'function'; function: { name: string; arguments: string } }>;

export type ChatMessage = Open<{
  role: 'system' | 'developer' | 'user' | 'assistant' | 'tool';
  content?: string | ContentPart[] | null;
  tool_calls?: ToolCall[];
  tool_call_id?: string;
}>;

export type ChatTool = Open<{ type: string; function: { name: string; description?: string; parameters?: unknown } }>;

export type ChatRequest = Open<{
  model?: string;
  messages: ChatMessage[];
  tools?: ChatTool[];
  stream?: boolean;
  max_tokens?: number;
}>;

export type ChatUsage = Open<{
  /** Cached tokens included. */
  prompt_tokens: number;
  completion_tokens: number;
  prompt_tokens_details?: { cached_tokens?: number };
  /** In dollars. */
  cost?: number;
}>;

export type FinishReason = 'stop' | 'tool_calls' | 'length' | 'content_filter';

/**
 * A piece of an answer, with every server's deviations removed. A tool call comes whole, after all the text. Reasoning
 * is in `reasoning_content`, whatever the server named it. The last chunk alone has a `finish_reason` and `usage`.
 */
export type Chunk = Open<{
  choices: [
    Open<{
      index: 0;
      delta: Open<{ content?: string; reasoning_content?: string; tool_calls?: (ToolCall & { index: number })[] }>;
      finish_reason: FinishReason | null;
    }>,
  ];
  usage?: ChatUsage;
}>;
