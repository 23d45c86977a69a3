import type * as acp from '@agentclientprotocol/sdk';
import type { ReportedUsage } from '../../../core/model/records/task.ts';
import { sum } from '../../../core/policy/amounts.ts';
import type { Launch } from '../../../core/ports/run.ts';
import { toolNote } from '../../agents/tool-note.ts';

const EDITS = ['edit', 'delete', 'move'];
/** What Codex and OpenCode put before the names of bridged's tools. */
const BRIDGE_PREFIX = /^(bridge: |bridge_)(?=bridge_)/;

/** Not yet a stable part of ACP. */
interface TurnUsage {
  inputTokens: number;
  outputTokens: number;
  cachedReadTokens?: number;
  cachedWriteTokens?: number;
}

/** Turns an ACP agent's updates into the activity of its latest task and, unless the proxy counts that, its usage. */
export interface ActivityReader {
  begin(taskId: string): void;
  update(update: acp.SessionUpdate): void;
  end(response?: acp.PromptResponse): void;
}

export function readActivity(launch: Launch): ActivityReader {
  let taskId = '';
  let spent: ReportedUsage = {};
  /** Agents announce a call before they know its input, so a call is noted once its input is known or it has ended. */
  const unnoted = new Map<string, acp.ToolCallUpdate>();

  function noteCall({ toolCallId, kind, title, rawInput, locations, content }: acp.ToolCallUpdate): void {
    unnoted.delete(toolCallId);
    const files = locations?.length ? locations : content?.filter((part) => part.type === 'diff');
    const name = (title ?? kind ?? 'tool').replace(BRIDGE_PREFIX, '');
    const paths = files?.map(({ path }) => path);
    launch.note(taskId, toolNote(EDITS.includes(kind ?? '') ? 'edit' : 'tool', name, rawInput, paths));
  }

  function add(more: ReportedUsage): void {
    if (launch.run.proxy) return;
    const counts = Object.entries(more).filter(([, count]) => Number.isSafeInteger(count) && Number(count) > 0);
    spent = sum(spent, Object.fromEntries(counts));
    launch.report({ kind: 'spent', taskId, spent });
  }

  return {
    begin(next) {
      if (next !== taskId) [taskId, spent] = [next, {}];
    },
    update(update) {
      if (update.sessionUpdate === 'agent_message_chunk' && update.content.type === 'text' && update.content.text)
        launch.note(taskId, { kind: 'text', text: update.content.text });
      if (update.sessionUpdate !== 'tool_call' && update.sessionUpdate !== 'tool_call_update') return;
      if (update.sessionUpdate === 'tool_call_update' && !unnoted.has(update.toolCallId)) return;
      const known = { ...unnoted.get(update.toolCallId), ...update };
      // OpenCode announces a command with its folder alone.
      const input = Object.keys(known.rawInput ?? {}).filter((field) => field !== 'cwd');
      const hasInput = input.length > 0 || (known.kind !== 'execute' && Boolean(known.locations?.length));
      if (hasInput || (known.status ?? 'pending') !== 'pending') noteCall(known);
      else unnoted.set(update.toolCallId, known);
    },
    end(response) {
      for (const call of unnoted.values()) noteCall(call);
      const usage = (response as { usage?: TurnUsage } | undefined)?.usage;
      if (!usage) return;
      const input = usage.inputTokens + (usage.cachedReadTokens ?? 0) + (usage.cachedWriteTokens ?? 0);
      add({ input_tokens: input, output_tokens: usage.outputTokens });
    },
  };
}
