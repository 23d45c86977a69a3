// The history on disk, from which another process resumes the conversation.

import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import * as v from 'valibot';
import type { Settings } from './agent.ts';
import type { Exchange } from './history.ts';

/** Later tasks see only the first `keptCount` exchanges. */
export interface Saved {
  history: Exchange[];
  keptCount: number;
}

export interface HistoryFile {
  initial: Saved;
  save(saved: Saved): void;
}

const call = v.object({ toolCallId: v.string(), toolName: v.string(), input: v.unknown(), output: v.string() });
const exchange = v.object({
  role: v.picklist(['user', 'assistant']),
  text: v.string(),
  calls: v.array(call),
  startsTask: v.optional(v.string()),
});

/** Throws if the file does not hold that session. */
function read({ historyFile, isFollowUp }: Settings, sessionId: string): Saved {
  const schema = v.object({ sessionId: v.literal(sessionId), history: v.array(exchange), keptCount: v.number() });
  const { history, keptCount } = v.parse(schema, JSON.parse(readFileSync(historyFile, 'utf8')));
  // A follow-up is about the earlier task, however that ended.
  return { history, keptCount: isFollowUp ? history.length : keptCount };
}

export function openHistoryFile(settings: Settings, sessionId: string, resumes: boolean): HistoryFile {
  const draft = `${settings.historyFile}.draft`;
  return {
    initial: resumes ? read(settings, sessionId) : { history: [], keptCount: 0 },
    // Synchronous, since the process may be killed as soon as its next tool call has been made.
    save(saved) {
      try {
        writeFileSync(draft, JSON.stringify({ sessionId, ...saved }), { mode: 0o600 });
        renameSync(draft, settings.historyFile);
      } catch {
        // A full disk need not fail the task.
      }
    },
  };
}
