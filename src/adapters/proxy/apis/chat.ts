// OpenAI's Chat Completions, as a worker calls it. The folder `chat` has what it takes to call a server in it.

import { asObject, objectsIn } from '../json.ts';
import type { WorkerApi } from './api.ts';

export const chat: WorkerApi = {
  route: '/v1/chat/completions',
  asksForFormat: (body) => Boolean(body.response_format),
  isMainLoop: ({ tools }) => objectsIn(tools).length > 0,
  lastExchange(body) {
    const all = objectsIn(body.messages);
    const spoke = all.findLastIndex(({ role }) => role === 'assistant');
    const calls = objectsIn(all[spoke]?.tool_calls).map((call) => asObject(call.function));
    const results = all.slice(spoke + 1).filter(({ role }) => role === 'tool');
    return [...calls, ...results.map(({ content }) => content)];
  },
  withNotice: (body, content) => ({ ...body, messages: [...objectsIn(body.messages), { role: 'user', content }] }),
  stopStatus: 402,
  errorEvent: (error) => ({ error }),
  keepAlive: ': waiting\n\n',
};
