import { OWNER_TOKEN } from './sandbox.ts';

const VERSION = '2026-07-28';

/** Makes requests as a client that declares the MCP Tasks extension. */
export function tasksClient(bridge, { token = OWNER_TOKEN, declares = true } = {}) {
  async function request(method, params) {
    const _meta = {
      'io.modelcontextprotocol/protocolVersion': VERSION,
      'io.modelcontextprotocol/clientInfo': { name: 'test', version: '1' },
      'io.modelcontextprotocol/clientCapabilities': declares
        ? { extensions: { 'io.modelcontextprotocol/tasks': {} } }
        : {},
    };
    const response = await fetch(`${bridge.url()}/mcp`, {
      method: 'POST',
      headers: {
        authorization: `Bearer ${token}`,
        'content-type': 'application/json',
        accept: 'application/json, text/event-stream',
        'mcp-protocol-version': VERSION,
        'mcp-method': method,
        'mcp-name': params.name ?? params.taskId,
      },
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params: { ...params, _meta } }),
    });
    const { result, error } = JSON.parse(/\{.*\}/.exec(await response.text())[0]);
    return result ?? { error };
  }
  return {
    call: (name, input) => request('tools/call', { name, arguments: input }),
    get: (taskId) => request('tasks/get', { taskId }),
    cancel: (taskId) => request('tasks/cancel', { taskId }),
  };
}
