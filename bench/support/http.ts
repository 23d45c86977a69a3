import { Agent, type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';

export const TOKEN = crypto.randomUUID();

const agent = new Agent({ keepAlive: true });
const HEADERS = {
  authorization: `Bearer ${TOKEN}`,
  'content-type': 'application/json',
  accept: 'application/json, text/event-stream',
};

/** Resolves when the headers have come. It posts if there is a body. */
export function open(
  url: string,
  body?: object | string,
  more: object = {},
  method?: string,
): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    request(url, { agent, method: method ?? (body ? 'POST' : 'GET'), headers: { ...HEADERS, ...more } }, resolve)
      .on('error', reject)
      .end(typeof body === 'object' ? JSON.stringify(body) : body);
  });
}

export async function fetchText(...args: Parameters<typeof open>): Promise<string> {
  const response = await open(...args);
  const answer = await text(response);
  if (Number(response.statusCode) >= 300) throw new Error(`${args[0]} gave ${response.statusCode}: ${answer}`);
  return answer;
}

export const fetchJson = async <T = Record<string, string>>(...args: Parameters<typeof open>): Promise<T> =>
  JSON.parse((await fetchText(...args)) || '{}');

export type Era = 'modern' | 'legacy';

/** The body and the headers of an MCP `tools/call`. */
export function toolCall(era: Era, name: string, input: object): [string, object] {
  const version = era === 'modern' ? '2026-07-28' : '2025-11-25';
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': version,
    'io.modelcontextprotocol/clientInfo': { name: 'bench', version: '1' },
    'io.modelcontextprotocol/clientCapabilities': {},
  };
  const params = { name, arguments: input, ...(era === 'modern' && { _meta }) };
  return [
    JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params }),
    { 'mcp-protocol-version': version, 'mcp-method': 'tools/call', 'mcp-name': name },
  ];
}
