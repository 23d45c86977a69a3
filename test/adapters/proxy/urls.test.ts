import { describe, expect, test } from 'vitest';
import { anthropicBase, endpointsOf, openAiBase } from '../../../src/adapters/proxy/urls.ts';
import { MODEL_APIS } from '../../../src/core/config/agents.ts';

const HOST = 'https://models.example';
const pathsOf = (path, api) => endpointsOf(HOST + path, api).map((url) => url.slice(HOST.length));

/** What each provider's pages show, and where it serves each API. */
const PROVIDERS = {
  OpenRouter: {
    pasted: ['', '/api', '/api/v1'],
    serves: { chat: '/api/v1/chat/completions', responses: '/api/v1/responses', messages: '/api/v1/messages' },
  },
  'DeepSeek and Moonshot': {
    pasted: ['', '/v1', '/anthropic', '/chat/completions'],
    serves: { chat: '/v1/chat/completions', responses: '/v1/responses', messages: '/anthropic/v1/messages' },
  },
  'Kimi Code': {
    pasted: ['/coding', '/coding/', '/coding/v1'],
    serves: { chat: '/coding/v1/chat/completions', messages: '/coding/v1/messages' },
  },
  'Z.ai': {
    pasted: ['/api/paas/v4', '/api/anthropic'],
    serves: { chat: '/api/paas/v4/chat/completions', messages: '/api/anthropic/v1/messages' },
  },
  "Z.ai's coding plan": {
    pasted: ['/api/coding/paas/v4', '/api/anthropic'],
    serves: { chat: '/api/coding/paas/v4/chat/completions', messages: '/api/anthropic/v1/messages' },
  },
  'Groq and Azure': {
    pasted: ['', '/openai', '/openai/v1'],
    serves: { chat: '/openai/v1/chat/completions', responses: '/openai/v1/responses' },
  },
  Gemini: { pasted: ['', '/v1beta', '/v1beta/openai/'], serves: { chat: '/v1beta/openai/chat/completions' } },
  'a local server': {
    pasted: ['', '/v1', '/api', '/api/chat', '/api/v1', '/api/v1/chat', '/v1/models'],
    serves: { chat: '/v1/chat/completions', responses: '/v1/responses', messages: '/v1/messages' },
  },
};

describe('the endpoints of a gateway', () => {
  test.each(Object.entries(PROVIDERS))('include each API of %s, from any of its URLs', (_, { pasted, serves }) => {
    for (const path of [...pasted, ...Object.values(serves)])
      for (const [api, endpoint] of Object.entries(serves)) expect(pathsOf(path, api), path).toContain(endpoint);
  });

  test.each(['', '/v1', '/api', '/api/v1', '/anthropic', '/team/v1', '/api/paas/v4', '/api/chat'])(
    "start with what an agent's own client would call at %j",
    (path) => {
      const url = HOST + path;
      expect(endpointsOf(url, 'chat')[0]).toBe(`${openAiBase(url)}/chat/completions`);
      expect(endpointsOf(url, 'responses')[0]).toBe(`${openAiBase(url)}/responses`);
      expect(endpointsOf(url, 'messages')[0]).toBe(`${anthropicBase(url)}/v1/messages`);
    },
  );

  test.each([
    ['/chat/completions', 'chat'],
    ['/openai/v1/responses', 'responses'],
    ['/anthropic/v1/messages', 'messages'],
  ])('start with %s, if that was pasted', (path, api) => {
    expect(pathsOf(path, api)[0]).toBe(path);
  });

  test("keep the query of Azure's older form at the end", () => {
    for (const path of ['/openai/deployments/mine', '/openai/deployments/mine/chat/completions']) {
      const pasted = `${path}?api-version=2025-04-01-preview`;
      expect(pathsOf(pasted, 'chat')[0]).toBe(
        '/openai/deployments/mine/chat/completions?api-version=2025-04-01-preview',
      );
      expect(pathsOf(pasted, 'responses')).toContain('/openai/responses?api-version=2025-04-01-preview');
    }
  });

  test("never leave a coding plan, or a team's own path", () => {
    expect(pathsOf('/api/coding/paas/v4', 'chat')).toEqual(['/api/coding/paas/v4/chat/completions']);
    expect(pathsOf('/api/anthropic', 'chat')[1]).toBe('/api/coding/paas/v4/chat/completions');
    for (const api of MODEL_APIS)
      for (const start of ['/coding', '/team-a'])
        for (const end of ['', '/v1', '/api', '/anthropic'])
          for (const path of pathsOf(start + end, api)) expect(path.startsWith(`${start}/`), path).toBe(true);
  });

  test('are few, and on the same origin, whatever the path', () => {
    for (const api of MODEL_APIS)
      for (const path of ['', '//other.example', '//other.example/v1', '/$&/api', '/v1#part']) {
        const urls = endpointsOf(HOST + path, api);
        expect(urls.length).toBeLessThanOrEqual(5);
        for (const url of urls) expect(new URL(url).origin).toBe(HOST);
      }
  });
});
