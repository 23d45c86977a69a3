// What is known of particular providers and servers, as data.

const AZURE = /\.(openai\.azure\.(com|us|cn)|(cognitiveservices|services\.ai)\.azure\.com)$/;
const OPENROUTER = /(^|\.)openrouter\.ai$/;

const isAt = (host: RegExp, url: string): boolean => host.test(new URL(url).hostname);

export const headersFor = (url: string, token: string): Record<string, string> => ({
  authorization: `Bearer ${token}`,
  ...(isAt(AZURE, url) && { 'api-key': token }),
});

/** Whether `usage.cost` is known to be in dollars. */
export const reportsCost = (url: string): boolean => isAt(OPENROUTER, url);

const HOST_QUIRKS: [host: RegExp, quirks: string[]][] = [
  [/(^|\.)api\.openai\.com$/, ['max_completion_tokens']],
  [AZURE, ['max_completion_tokens']],
  [OPENROUTER, ['least_output_limit']],
  [/\.mistral\.ai$/, ['max_tokens', 'short_call_ids']],
  [/^api\.(groq\.com|cerebras\.ai)$/, ['no_reasoning_content']],
];

/** The names of the quirks that a host is known to need before it refuses anything. */
export const quirksAt = (url: string): string[] =>
  HOST_QUIRKS.flatMap(([host, quirks]) => (isAt(host, url) ? quirks : []));

/** Fields that a request can do without, if a server refuses them. */
export const OPTIONAL_FIELDS = [
  'stream_options',
  'parallel_tool_calls',
  'tool_choice',
  'temperature',
  'top_p',
  'top_k',
  'frequency_penalty',
  'presence_penalty',
  'seed',
  'stop',
  'reasoning_effort',
  'reasoning',
  'thinking',
  'verbosity',
  'prompt_cache_key',
  'safety_identifier',
  'service_tier',
  'store',
  'metadata',
  'usage',
  'user',
];

// The patterns below are tried on an error's message, followed by its type and code.

export const OVERFLOW = [
  /maximum context length/i, // OpenRouter, vLLM, DeepSeek, Mistral
  /exceed_context_size_error|exceeds the available context size/i, // llama.cpp
  /(greater|longer) than the (model's )?context length/i, // LM Studio, Ollama
  /context_?(window|length)_?exceeded/i, // LiteLLM, OpenAI
  /exceeds? (the )?context (window|limit|length)/i, // OpenAI, Anthropic
  /exceeded model token limit/i, // Kimi
  /(prompt|input) (is )?too long|\bcode=1261\b/i, // Anthropic, Z.ai
  /reduce the length of the messages/i, // Groq
  /input token count.{0,40}exceeds the maximum/i, // Gemini
];

/** Where an overflow names the window. */
export const WINDOW = [
  /\bn_ctx=(\d+)/,
  /maximum context length (?:is|of) (\d+)/i,
  /(\d+) maximum/i,
  /context (?:size|length) (?:of only |\()(\d+)/i,
  /model token limit:? (\d+)/i,
  /tokens allowed \((\d+)/i,
  /context limit: \d+ \+ \d+ > (\d+)/i,
  /while limit is (\d+)/i,
];

/** Where an overflow names the size of the prompt alone. */
export const PROMPT_SIZE = [
  /(\d+) (?:tokens )?(?:in the messages|from the input|input tokens|of text input)/i,
  /prompt contains (\d+)/i,
  /context limit: (\d+) \+/i,
];

/** Limits that pass with time, though their words may speak of quotas or of too many tokens. */
export const SHORT_LIMIT = [/per[ _-]?(min|second)/i, /\b[TR]PM\b/];

export const NO_CREDIT = [
  /insufficient[ _](quota|balance|credits?|funds)/i, // OpenAI, DeepSeek, OpenRouter, Z.ai
  /exceeded_current_quota_error/, // Moonshot
  /access_terminated_error|usage limit for this billing cycle/i, // Kimi
  /budget_exceeded|budget has been exceeded/i, // LiteLLM
  /credit balance is too low|billing_(error|hard_limit_reached)/i, // Anthropic, OpenAI
  /key limit exceeded/i, // OpenRouter
  /\bcode=1113\b/, // Z.ai
];

export const BAD_KEY = [/api[ _-]?key (is )?(not valid|invalid|expired)|(invalid|incorrect|valid)[ _]api[ _-]?key/i];

export const UNKNOWN_MODEL = [
  /model_not_found|DeploymentNotFound/i, // OpenAI, Groq, Azure
  /\bmodels?\b[ /:]*\S* (is |was )?(not found|(does )?not exist)/i, // Ollama, Gemini, vLLM, DeepSeek
  /(invalid|unknown|no such|not a valid|not found the)[ _]model\b/i, // Mistral, LiteLLM, Z.ai, OpenRouter, Moonshot
  /no endpoints found for/i, // OpenRouter
  /not allowed to access model/i, // LiteLLM
  /^model: .*not_found_error/s, // Anthropic
];

/** A 403 or 404 that is about the request, not about the key or the path. */
export const REFUSED = [/no endpoints found that/i, /flagged|moderation/i, /\b(item|response) with id\b/i];

/** Whatever the status says, another try may do better. */
export const PASSING = [/tool_use_failed/]; // Groq could not parse the model's tool call

/** Whatever the status says, this request can never succeed at this server. */
export const HOPELESS = [
  /requires --jinja/i, // llama.cpp
  /requires more system memory/i, // Ollama
  /^request too large for model/i, // Groq, for one request above a minute's tokens
];

/** LM Studio and Z.ai answer 200 at a path that they do not serve. */
export const NO_ROUTE = [/unexpected endpoint or method/i, /^404 NOT_FOUND/];

/** The status that an error's type or code stands for, where the error came after a 200. */
export const STATUS_OF_CODE: [code: RegExp, status: number][] = [
  [/rate_limit|too_many_requests|resource_exhausted/i, 429],
  [/authentication_error|unauthenticated/i, 401],
  [/permission_(error|denied)/i, 403],
  [/invalid_(request|prompt|argument)|bad_?request|content_(filter|policy)/i, 400],
];
