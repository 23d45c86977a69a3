import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';
import type { TurnEnd } from '../../../core/model/turns.ts';
import type { Agent } from '../../../core/ports/agent.ts';
import type { Input } from '../../../core/ports/host.ts';
import type { Launch } from '../../../core/ports/run.ts';
import { messageOf } from '../../../core/util/errors.ts';
import { bodyOf } from '../../../core/views/prompts.ts';
import { readActivity } from './acp-activity.ts';
import { answerPermission } from './acp-permissions.ts';

const MAX_MESSAGE_CHARS = 4 * 1024 * 1024;
/** The agent withdraws its request once its hook has answered. A hook that has not called by then counts as broken. */
const HOOK_MS = 25_000;
/** How long an agent's files may lag its answer. */
const STATUS_LAG = { tries: 20, ms: 50 };

/** Opens an ACP session with a child. `onEnd` is called when the session ends, with the cause if it never opened. */
export function connectAcp(
  child: ChildProcessWithoutNullStreams,
  launch: Launch,
  agent: Agent,
  onEnd: (error?: unknown) => void,
): Input {
  const { report } = launch;
  const toolCalls = new Map<string, acp.ToolCallUpdate>();
  const activity = readActivity(launch);
  const status = agent.acp.watch?.(launch.dir);
  let sessionId = '';
  let introduced = launch.worker.conversation?.resumable === true;
  let message = '';
  /** A prompt has not been answered yet. */
  let working = false;
  let messageIsOver = false;
  let isLimited = false;

  function note(update: acp.SessionUpdate): void {
    if (working) activity.update(update);
    if (update.sessionUpdate === 'agent_message_chunk' && update.content.type === 'text') {
      if (messageIsOver) message = '';
      messageIsOver = false;
      if (message.length <= MAX_MESSAGE_CHARS) message += update.content.text;
    } else if (update.sessionUpdate === 'tool_call') {
      if (!messageIsOver && message && isLimited) report({ kind: 'said', text: message });
      messageIsOver = true;
      toolCalls.set(update.toolCallId, update);
    }
  }

  const stream = acp.ndJsonStream(
    Writable.toWeb(child.stdin),
    Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>,
  );
  const connection = acp
    .client({ name: 'bridged' })
    .onNotification(acp.methods.client.session.update, ({ params }) => note(params.update))
    .onRequest(acp.methods.client.session.requestPermission, async ({ params: { toolCall, options }, signal }) => {
      while (agent.acp.hookSettlesPermissions) {
        await sleep(HOOK_MS, undefined, { signal, ref: false });
        if (!(await launch.awaitsPermission())) break;
      }
      return answerPermission(launch, { ...toolCalls.get(toolCall.toolCallId), ...toolCall }, options, signal);
    })
    .connect(stream);
  connection.closed.then(() => onEnd());
  openSession(connection.agent, launch, agent).then(
    (opened) => {
      sessionId = opened.id;
      introduced &&= opened.resumed;
      report({ kind: 'ready', conversation: sessionId });
    },
    (error) => onEnd(connection.signal.aborted ? undefined : describe(error)),
  );

  function endOf({ stopReason }: acp.PromptResponse): TurnEnd {
    if (stopReason === 'cancelled') return {};
    if (stopReason === 'max_turn_requests')
      return { lastMessage: message.slice(0, MAX_MESSAGE_CHARS), outOfTurns: true };
    if (stopReason !== 'end_turn') return { error: `The model stopped with ${stopReason}.` };
    if (message.length > MAX_MESSAGE_CHARS) return { error: `Its message was over ${MAX_MESSAGE_CHARS} characters.` };
    return { lastMessage: message };
  }

  async function hiddenError(): Promise<TurnEnd | undefined> {
    for (let tries = 0; status && tries < STATUS_LAG.tries; tries++) {
      const { idle, failed } = await status();
      if (idle) return failed && { error: failed.error };
      await sleep(STATUS_LAG.ms);
    }
    return undefined;
  }

  return {
    obstacle: async () => (connection.signal.aborted ? { reason: 'Its process has ended.', brief: true } : undefined),
    carries: agent.acp.carries,
    async prompt(given) {
      const { taskId, generation, turnsLeft } = given;
      isLimited = turnsLeft !== undefined;
      const id = String(generation);
      const body = bodyOf(given, agent.acp.carries);
      const role = introduced ? undefined : agent.acp.session(launch).introduction;
      [introduced, message, working] = [true, '', true];
      activity.begin(taskId);
      toolCalls.clear();
      report({ kind: 'turn_opened', generation, id });
      const prompt = [{ type: 'text' as const, text: role ? `${body}\n\nYour role, for all tasks: ${role}` : body }];
      connection.agent
        .request<acp.PromptResponse>('session/prompt', { sessionId, prompt, _meta: { bridged: { taskId, turnsLeft } } })
        .finally(() => {
          working = false;
        })
        .then(
          async (response) => {
            activity.end(response);
            report({
              kind: 'turn_ended',
              id,
              modelCalls: callsOf(response) ?? agent.acp.callsPerTurn,
              ...((await hiddenError()) ?? endOf(response)),
            });
          },
          async (error) => {
            activity.end();
            // A closed connection is a lost worker, which is reported as such.
            if (connection.signal.aborted) return;
            report({ kind: 'turn_ended', id, error: describe(error), ...(await hiddenError()) });
          },
        );
    },
    async interrupt() {
      // Not awaited: a child that has stopped reading would hold up the restart that ends it.
      connection.agent.notify('session/cancel', { sessionId }).catch(() => {});
    },
  };
}

function callsOf({ _meta }: acp.PromptResponse): number | undefined {
  const calls = (_meta?.bridged as { modelCalls?: number } | undefined)?.modelCalls;
  return Number.isSafeInteger(calls) ? calls : undefined;
}

function describe(error: unknown): string {
  const details = (error as { data?: { details?: unknown } }).data?.details;
  return typeof details === 'string' ? `${messageOf(error)}: ${details}` : messageOf(error);
}

async function openSession(
  peer: acp.ClientContext,
  launch: Launch,
  agent: Agent,
): Promise<{ id: string; resumed: boolean }> {
  const { authorization, cwd = launch.worker.cwd, capabilities = {}, meta, mode } = agent.acp.session(launch);
  const { agentCapabilities: can } = await peer.request('initialize', {
    protocolVersion: acp.PROTOCOL_VERSION,
    clientCapabilities: capabilities as acp.ClientCapabilities,
  });
  const mcpServers: acp.McpServer[] = [];
  if (authorization && can?.mcpCapabilities?.http) {
    const headers = [{ name: 'Authorization', value: authorization }];
    mcpServers.push({ type: 'http', name: 'bridge', url: `${launch.url}/mcp`, headers });
  }
  const params = { cwd, mcpServers, _meta: meta };

  const { conversation } = launch.worker;
  const resume = can?.sessionCapabilities?.resume ? 'session/resume' : can?.loadSession ? 'session/load' : undefined;
  let id: string | undefined;
  if (conversation?.resumable && resume) {
    id = await peer.request(resume, { ...params, sessionId: conversation.id }).then(
      () => conversation.id,
      () => undefined,
    );
  }
  const resumed = id !== undefined;
  id ??= (await peer.request<acp.NewSessionResponse>('session/new', params)).sessionId;
  if (mode) await peer.request('session/set_mode', { sessionId: id, modeId: mode });
  return { id, resumed };
}
