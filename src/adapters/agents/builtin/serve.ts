import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { messageOf } from '../../../core/util/errors.ts';
import { SETTINGS_VARIABLE, type Settings, TOKEN_VARIABLE } from './agent.ts';
import { bridgeTools, fetchNews } from './bridge-tools.ts';
import { commandTool } from './command-tool.ts';
import { openDirectFetch } from './direct-fetch.ts';
import { fileTools } from './file-tools.ts';
import { type HistoryFile, openHistoryFile } from './history-file.ts';
import { type Observer, type RunTurn, toolLoop } from './loop.ts';
import type { Turn } from './tool.ts';

/** Speaks ACP on the standard streams, for one session, until they close. */
export async function serveBuiltin(environment: Record<string, string>): Promise<void> {
  // The commands that the agent runs get neither token.
  const {
    [SETTINGS_VARIABLE]: settingsJson = '',
    [TOKEN_VARIABLE]: apiKey = '',
    BRIDGE_TOKEN = '',
    BRIDGE_URL = '',
    ...env
  } = environment;
  const settings: Settings = JSON.parse(settingsJson);
  const directFetch = await openDirectFetch();
  let runTurn: RunTurn;
  let interrupt = new AbortController();

  async function openSession(cwd: string, file: HistoryFile): Promise<void> {
    const { permissions, allow_commands } = settings;
    const mayRun = allow_commands.length > 0 || permissions === 'ask' || permissions === 'auto';
    runTurn = toolLoop(settings, apiKey, directFetch, file, {
      ...fileTools(cwd, settings, env),
      ...(mayRun && { run_command: commandTool(cwd, settings, env) }),
      ...(await bridgeTools(BRIDGE_URL, BRIDGE_TOKEN, directFetch)),
    });
  }

  const connection = acp
    .agent({ name: 'bridged-builtin' })
    .onRequest(acp.methods.agent.initialize, () => ({
      protocolVersion: acp.PROTOCOL_VERSION,
      agentCapabilities: { sessionCapabilities: { resume: {} } },
    }))
    .onRequest(acp.methods.agent.session.new, async ({ params: { cwd } }) => {
      const sessionId = crypto.randomUUID();
      await openSession(cwd, openHistoryFile(settings, sessionId, false));
      return { sessionId };
    })
    .onRequest(acp.methods.agent.session.resume, async ({ params: { cwd, sessionId } }) => {
      await openSession(cwd, openHistoryFile(settings, sessionId, true));
      return {};
    })
    .onNotification(acp.methods.agent.session.cancel, () => interrupt.abort())
    .onRequest(acp.methods.agent.session.prompt, async ({ params: { sessionId, prompt, _meta }, client }) => {
      const { taskId, turnsLeft = Number.POSITIVE_INFINITY } = (_meta?.bridged ?? {}) as {
        taskId: string;
        turnsLeft?: number;
      };
      const sendUpdate = (update: acp.SessionUpdate): void =>
        void client.notify('session/update', { sessionId, update });
      interrupt = new AbortController();
      const turn: Turn = {
        taskId,
        signal: interrupt.signal,
        isOver: false,
        news: () => fetchNews(BRIDGE_URL, BRIDGE_TOKEN, directFetch, interrupt.signal),
        permit: (call) => permit(client, sessionId, call),
      };
      const text = prompt.map((block) => (block.type === 'text' ? block.text : '')).join('');
      const { stopReason, modelCalls } = await runTurn(text, turn, turnsLeft, observerOf(sendUpdate)).catch((error) =>
        Promise.reject(new acp.RequestError(-32603, messageOf(error))),
      );
      return { stopReason, _meta: { bridged: { modelCalls } } };
    })
    .connect(
      acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>),
    );
  await connection.closed;
}

function observerOf(sendUpdate: (update: acp.SessionUpdate) => void): Observer {
  const observer: Observer = {
    text: (text) => sendUpdate({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } }),
    toolCall(toolCallId, title, rawInput) {
      const kind = ['write_file', 'edit_file'].includes(title) ? 'edit' : 'other';
      sendUpdate({ sessionUpdate: 'tool_call', toolCallId, title, kind, rawInput, status: 'in_progress' });
    },
    // ACP cannot take text back. A tool call ends the message, and an empty one then takes its place as the last.
    discard(reason) {
      observer.toolCall(crypto.randomUUID(), `Discarded an answer: ${reason}`, {});
      observer.text('');
    },
  };
  return observer;
}

async function permit(client: acp.AgentContext, sessionId: string, call: Parameters<Turn['permit']>[0]): Promise<void> {
  const options = (['allow_once', 'reject_once'] as const).map((kind) => ({ kind, name: kind, optionId: kind }));
  const toolCall = { toolCallId: crypto.randomUUID(), ...call };
  const { outcome, _meta } = await client.request<acp.RequestPermissionResponse>('session/request_permission', {
    sessionId,
    toolCall,
    options,
  });
  if (outcome.outcome !== 'selected' || outcome.optionId !== 'allow_once')
    throw new Error(String(_meta?.reason ?? 'Denied.'));
}
