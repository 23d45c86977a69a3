// Makes any history into one that the strictest chat template accepts.

import { sha256 } from '../../../core/util/hashing.ts';
import { hasPrompt } from '../../../core/views/prompts.ts';
import { asObject, asText, objectsIn, without } from '../json.ts';
import type { Json } from '../translation.ts';
import { isText, objectText, partsOf, plainContent, textOf } from './message.ts';
import type { ChatMessage, ContentPart, ToolCall } from './types.ts';

const CONTINUE: ChatMessage = { role: 'user', content: 'Continue.' };
const AFTER_RESULTS: ChatMessage = { role: 'assistant', content: 'I have the results.' };
const AFTER_PROMPT: ChatMessage = { role: 'assistant', content: 'I stopped there.' };
const NO_RESULT = 'This call was interrupted, and has no result.';
const FROM_USER = '[The tool result ends here. A message from the user follows.]';
/** Agents and the proxy add these after many results, and they need no turn of their own. */
const ASIDES = /<system-reminder>.*?<\/system-reminder>|^\[bridged\] (?!task)[^\n]*/gms;
const ORPHAN = '[The result of an earlier tool call follows.]';

interface Exchange {
  call: ToolCall;
  givenId: string;
  result?: ChatMessage;
}

/** Messages of one side in a row. An assistant's turn holds its calls and their results. */
interface Turn {
  role: 'user' | 'assistant';
  messages: ChatMessage[];
  exchanges: Exchange[];
}

const saidIn = (messages: ChatMessage[]): ContentPart[] =>
  messages.flatMap(({ content }) => partsOf(content)).filter((part) => !isText(part) || textOf(part).trim());

const fieldsOf = (messages: ChatMessage[]): Json =>
  without(Object.assign({}, ...messages), ['tool_calls', 'tool_call_id']);

function strictCall(call: Json, ids: Set<string>): ToolCall {
  const { name, arguments: given } = asObject(call.function);
  // Not random, so that the next request has the same prefix.
  let id = asText(call.id);
  for (let n = ids.size; !id || ids.has(id); n++) id = sha256(`${n}`).slice(0, 9);
  ids.add(id);
  return {
    ...without(call, ['index']),
    id,
    type: 'function',
    function: {
      name:
        asText(name)
          .replace(/[^\w-]/g, '_')
          .slice(0, 64) || 'unnamed',
      arguments: objectText(given) ?? JSON.stringify({ malformed_arguments: given }),
    },
  };
}

function turnsOf(messages: ChatMessage[]): Turn[] {
  const turns: Turn[] = [];
  const ids = new Set<string>();
  const latestWithId = new Map<string, Turn>();

  function add(role: Turn['role'], message: ChatMessage): Turn {
    let turn = turns.at(-1);
    if (turn?.role !== role || turn.exchanges.some(({ result }) => result)) {
      turn = { role, messages: [], exchanges: [] };
      turns.push(turn);
    }
    turn.messages.push(message);
    return turn;
  }

  for (const message of messages) {
    const calls = message.role === 'assistant' ? objectsIn(message.tool_calls) : [];
    if (message.role === 'tool') {
      const id = asText(message.tool_call_id);
      const exchange = latestWithId.get(id)?.exchanges.find(({ givenId, result }) => givenId === id && !result);
      if (exchange) exchange.result = message;
      else add('user', { role: 'user', content: partsOf([ORPHAN, ...partsOf(message.content)]) });
    } else if (message.role !== 'assistant') {
      if (saidIn([message]).length > 0) add('user', message);
    } else if (calls.length > 0 || textOf(message.content).trim()) {
      const turn = add('assistant', message);
      for (const call of calls) {
        turn.exchanges.push({ call: strictCall(call, ids), givenId: asText(call.id) });
        latestWithId.set(asText(call.id), turn);
      }
    }
  }
  return turns;
}

function assistantMessages({ messages, exchanges }: Turn): ChatMessage[] {
  const fields = fieldsOf(messages);
  const text = textOf(saidIn(messages), '\n\n');
  const message: ChatMessage = { ...fields, role: 'assistant' };
  if (text || fields.content) message.content = text || null;
  if (exchanges.length > 0) message.tool_calls = exchanges.map(({ call }) => call);
  const results = exchanges.map(
    ({ call, result }): ChatMessage => ({
      ...without(result ?? {}, ['tool_calls']),
      role: 'tool',
      tool_call_id: call.id,
      content: result ? textOf(result.content, '\n\n') : NO_RESULT,
    }),
  );
  return [message, ...results];
}

/** Only a user message can hold images. */
const imagesIn = (messages: (ChatMessage | undefined)[]): ChatMessage => ({
  role: 'user',
  content: messages.flatMap((message) => partsOf(message?.content)).filter((part) => !isText(part)),
});

const isPrompt = ({ role, content }: ChatMessage): boolean => role === 'user' && hasPrompt(textOf(content, '\n'));

const isInstruction = ({ role, content }: ChatMessage): boolean =>
  role === 'user' && textOf(content, '\n').replace(ASIDES, '').trim() !== '';

export function strictHistory(messages: ChatMessage[]): ChatMessage[] {
  // Only the leading ones are gathered: moving a later one up would change the prefix that the server has cached.
  const start = messages.findIndex(({ role }) => role !== 'system' && role !== 'developer');
  const system = start < 0 ? messages : messages.slice(0, start);
  const instructions = textOf(saidIn(system), '\n\n');
  const history: ChatMessage[] = instructions ? [{ ...fieldsOf(system), role: 'system', content: instructions }] : [];
  let fromUser = [imagesIn(system)];

  function endUserTurn(): void {
    const content = plainContent(saidIn(fromUser));
    const last = history.at(-1);
    if (last?.role === 'tool' && typeof content === 'string') {
      // Mistral's templates refuse a user message directly after a result.
      if (content) last.content = [last.content, FROM_USER, content].filter(Boolean).join('\n\n');
    } else {
      if (last?.role === 'tool') history.push({ ...AFTER_RESULTS });
      history.push(content ? { ...fieldsOf(fromUser), role: 'user', content } : { ...CONTINUE });
    }
  }

  for (const turn of turnsOf(messages.slice(system.length))) {
    if (turn.role === 'user') {
      for (const message of turn.messages) {
        // A model would distrust an instruction in a tool's result, and would mix a new task up with one that got no answer.
        const followsResult = history.at(-1)?.role === 'tool' && saidIn(fromUser).every(isText);
        if (followsResult ? isInstruction(message) : isPrompt(message) && fromUser.some(isPrompt)) {
          endUserTurn();
          history.push({ ...(followsResult ? AFTER_RESULTS : AFTER_PROMPT) });
          fromUser = [];
        }
        fromUser.push(message);
      }
      continue;
    }
    endUserTurn();
    history.push(...assistantMessages(turn));
    fromUser = [imagesIn(turn.exchanges.map(({ result }) => result))];
  }
  endUserTurn();
  return history;
}
