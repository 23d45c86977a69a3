import { toJsonSchema } from '@valibot/to-json-schema';
import * as v from 'valibot';
import { parseInput } from '../../../core/operations/operation.ts';

/** One prompt's worth of work. */
export interface Turn {
  taskId: string;
  signal: AbortSignal;
  /** Set by a tool after which there is nothing to do until the next prompt. */
  isOver: boolean;
  /** Returns the messages that have been added to the task since the model was last told of any. */
  news(): Promise<string | undefined>;
  /** Asks the daemon, which holds the tier's rules. Throws the reason for a denial. */
  permit(call: {
    kind: 'edit' | 'execute';
    title: string;
    locations?: { path: string }[];
    rawInput: object;
  }): Promise<void>;
}

export interface AgentTool {
  description: string;
  schema: object;
  /** Its text may hold news, which the daemon counts as read, so `maxChars` does not apply. */
  isShownWhole?: boolean;
  /** The returned text, or the message of a thrown error, goes to the model, which is shown `maxChars` of it. */
  run(input: unknown, turn: Turn, maxChars: number): Promise<string>;
}

export function defineTool<Entries extends v.ObjectEntries>(
  description: string,
  entries: Entries,
  run: (input: v.InferOutput<v.ObjectSchema<Entries, undefined>>, turn: Turn, maxChars: number) => Promise<string>,
): AgentTool {
  const input = v.object(entries);
  const { $schema: _, ...schema } = toJsonSchema(input);
  return { description, schema, run: (raw, ...rest) => run(parseInput(input, raw), ...rest) };
}
