import { readFileSync } from 'node:fs';
import { messageOf } from '../../../core/util/errors.ts';
import { WORKER_RULES } from '../../../core/views/prompts.ts';
import type { Settings } from './agent.ts';
import { conversation } from './conversation.ts';
import type { Fetch } from './direct-fetch.ts';
import { cutOutput, type Exchange } from './history.ts';
import type { HistoryFile } from './history-file.ts';
import { type Answer, openModel, type TextObserver } from './model.ts';
import type { AgentTool, Turn } from './tool.ts';

export interface Observer extends TextObserver {
  toolCall(id: string, name: string, input: unknown): void;
}

export interface Outcome {
  modelCalls: number;
  stopReason: 'end_turn' | 'max_turn_requests' | 'cancelled';
}

export type RunTurn = (prompt: string, turn: Turn, maxCalls: number, observer: Observer) => Promise<Outcome>;

/** Calls the model and runs its tools, turn after turn of one conversation. */
export function toolLoop(
  settings: Settings,
  apiKey: string,
  send: Fetch,
  file: HistoryFile,
  tools: Record<string, AgentTool>,
): RunTurn {
  const rules = [WORKER_RULES, 'Paths are relative to your folder.', settings.prompt].filter(Boolean).join('\n\n');
  const instructions = JSON.parse(readFileSync(settings.instructionsFile, 'utf8'));
  const model = openModel(settings, apiKey, send, tools);
  const chat = conversation(model, { rules, instructions, tools }, file, settings.context_tokens);

  /** One at a time, since a weak model's calls often depend on each other. */
  async function runTools(calls: Answer['calls'], turn: Turn, observer: Observer): Promise<Exchange['calls']> {
    const maxChars = chat.maxOutputChars(calls.length);
    const results: Exchange['calls'] = [];
    for (const { inputError, ...call } of calls) {
      observer.toolCall(call.toolCallId, call.toolName, call.input);
      const skipReason =
        inputError ?? (turn.isOver || turn.signal.aborted ? 'Not run, because the turn had ended.' : undefined);
      const run = async (): Promise<string> =>
        skipReason ? Promise.reject(skipReason) : (tools[call.toolName] as AgentTool).run(call.input, turn, maxChars);
      const text = await run().catch((error) => `Error: ${messageOf(error)}`);
      results.push({
        ...call,
        output: tools[call.toolName]?.isShownWhole ? text : cutOutput(text || '(empty)', maxChars),
      });
    }
    return results;
  }

  return async (prompt, turn, maxCalls, observer) => {
    chat.addPrompt(prompt, turn.taskId);
    for (let modelCalls = 1; ; modelCalls++) {
      const answer = await chat
        .ask(turn, observer)
        .catch((error) => (turn.signal.aborted ? undefined : Promise.reject(error)));
      if (!answer) return { modelCalls, stopReason: 'cancelled' };
      const { text, calls, isCutOff } = answer;
      // After a cut-off or empty answer, the daemon tells the model what went wrong and prompts again.
      if (calls.length === 0 && (isCutOff || !text.trim()))
        observer.discard(isCutOff ? 'it was cut off' : 'it was empty');
      else chat.addAnswer(text, await runTools(calls, turn, observer));
      if (turn.signal.aborted) return { modelCalls, stopReason: 'cancelled' };
      if (turn.isOver || calls.length === 0) {
        chat.keep();
        return { modelCalls, stopReason: 'end_turn' };
      }
      if (modelCalls >= maxCalls) return { modelCalls, stopReason: 'max_turn_requests' };
      const news = await turn.news();
      if (news) chat.addPrompt(news, turn.taskId);
    }
  };
}
