// What the strictest Chat Completions servers and chat templates refuse, all together.

const REQUEST_FIELDS = [
  ...['model', 'messages', 'tools', 'tool_choice', 'parallel_tool_calls', 'response_format', 'reasoning_effort'],
  ...['stream', 'stream_options', 'max_tokens', 'max_completion_tokens', 'temperature', 'top_p', 'stop', 'seed', 'n'],
  ...['frequency_penalty', 'presence_penalty'],
];
const MESSAGE_FIELDS = {
  system: ['role', 'content'],
  user: ['role', 'content'],
  assistant: ['role', 'content', 'tool_calls'],
  tool: ['role', 'content', 'tool_call_id'],
};
const MAY_FOLLOW = {
  start: ['system', 'user'],
  system: ['user'],
  user: ['assistant'],
  assistant: ['user', 'tool'],
  tool: ['tool', 'assistant'],
};
const TOOL_NAME = /^[\w-]{1,64}$/;

class Complaint extends Error {}

function need(condition, complaint) {
  if (!condition) throw new Complaint(complaint);
}

const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const isSaid = (text) => typeof text === 'string' && text.trim() !== '';
const isName = (name) => typeof name === 'string' && TOOL_NAME.test(name);

function checkFields(object, known, where) {
  need(isObject(object), `${where} must be an object`);
  for (const [name, value] of Object.entries(object)) {
    need(value === undefined || known.includes(name), `${where}: property '${name}' is unsupported`);
  }
}

function isObjectText(text) {
  try {
    return typeof text === 'string' && isObject(JSON.parse(text));
  } catch {
    return false;
  }
}

function checkTools({ tools, tool_choice, parallel_tool_calls }) {
  if (tools === undefined) {
    return need((tool_choice ?? parallel_tool_calls) === undefined, 'tool_choice and parallel_tool_calls need tools');
  }
  need(Array.isArray(tools) && tools.length > 0, 'tools must be a list that is not empty');
  const names = new Set();
  for (const [index, tool] of tools.entries()) {
    const where = `tools.${index}`;
    need(tool?.type === 'function', `${where}.type must be 'function'`);
    checkFields(tool, ['type', 'function'], where);
    checkFields(tool.function, ['name', 'description', 'parameters', 'strict'], `${where}.function`);
    const { name, parameters } = tool.function;
    need(isName(name), `${where}.function.name must match ${TOOL_NAME}`);
    need(!names.has(name), `${where}.function.name is used twice`);
    need(
      parameters === undefined || parameters?.type === 'object',
      `${where}.function.parameters must be of type object`,
    );
    names.add(name);
  }
  need(
    [undefined, 'auto', 'none', 'required'].includes(tool_choice) || names.has(tool_choice?.function?.name),
    'tool_choice must name an offered tool',
  );
}

function checkContent({ role, content, tool_calls }, where) {
  if (role === 'user' && Array.isArray(content)) {
    for (const part of content) {
      checkFields(part, ['type', part?.type], `${where}.content`);
      const isValid =
        part.type === 'text' ? isSaid(part.text) : part.type === 'image_url' && isSaid(part.image_url?.url);
      need(isValid, `${where}.content has a part that is empty or of another type`);
    }
    const hasMoreThanText = content.some(({ type }) => type !== 'text');
    need(hasMoreThanText, `${where}.content is only text, and must not be a list`);
  } else if (role === 'tool' || tool_calls) {
    need(typeof (tool_calls ? (content ?? '') : content) === 'string', `${where}.content must be text`);
  } else {
    need(isSaid(content), `${where}.content must be text that is not empty`);
  }
}

function checkMessages(messages, ownFields) {
  need(Array.isArray(messages), 'messages must be a list');
  const [ids, unanswered] = [new Set(), new Set()];
  let before = 'start';
  for (const [index, message] of messages.entries()) {
    const where = `messages.${index}`;
    const role = message?.role;
    need(MAY_FOLLOW[before].includes(role), `${where}: role '${role}' cannot follow '${before}'`);
    checkFields(message, [...MESSAGE_FIELDS[role], ...(role === 'assistant' ? ownFields : [])], where);
    checkContent(message, where);
    if (role === 'tool') need(unanswered.delete(message.tool_call_id), `${where} answers no open call`);
    else need(unanswered.size === 0, `${where} comes before every call has its result`);
    const calls = message.tool_calls;
    need(calls === undefined || (Array.isArray(calls) && calls.length > 0), `${where}.tool_calls must not be empty`);
    for (const call of calls ?? []) {
      checkFields(call, ['id', 'type', 'function', ...ownFields], `${where}.tool_calls`);
      checkFields(call.function, ['name', 'arguments'], `${where}.tool_calls.function`);
      need(call.type === 'function' && isName(call.function.name), `${where} has a call with a bad type or name`);
      need(typeof call.id === 'string' && call.id && !ids.has(call.id), `${where} has a call with no id of its own`);
      need(isObjectText(call.function.arguments), `${where} has arguments that are not a JSON object's text`);
      ids.add(call.id);
      unanswered.add(call.id);
    }
    before = role;
  }
  need(unanswered.size === 0, 'the last call has no result');
  need(before === 'user' || before === 'tool', "the last message must be a user's or a tool's");
}

/** Why a request is refused, or undefined. `ownFields` are those that the server itself sends, such as `reasoning`. */
export function strictChatComplaint(body, ownFields = []) {
  try {
    checkFields(body, REQUEST_FIELDS, 'body');
    need(body.stream || body.stream_options === undefined, 'stream_options needs stream');
    checkTools(body);
    checkMessages(body.messages, ownFields);
  } catch (error) {
    if (error instanceof Complaint) return error.message;
    throw error;
  }
}
