import type { Context } from 'hono';
import type { Operation } from '../../core/operations/operation.ts';
import { BridgeError } from '../../core/util/errors.ts';
import { checkDepth, isJsonObject } from '../../core/util/json.ts';
import { readJson } from '../body.ts';
import { type AppEnv, callOf } from '../context.ts';

/** The parts of a valibot schema that tell a number from a text. */
interface Field {
  type: string;
  wrapped?: Field;
}

/** A number that does not read as one stays text, for the operation's schema to refuse. */
function fromQuery({ input }: Operation, name: string, text: string): unknown {
  const field = (input as unknown as { entries: Record<string, Field> }).entries[name];
  return (field?.wrapped ?? field)?.type === 'number' && /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text;
}

/** Calls an operation with the query, the body and the path as its input. Path parameters have its fields' names. */
export async function invoke<Output>(
  c: Context<AppEnv>,
  operation: Operation<Output>,
  extra?: object,
): Promise<Output> {
  const body = c.req.method === 'POST' ? await readJson(c.req) : undefined;
  if (body !== undefined && !isJsonObject(body))
    throw new BridgeError('invalid_request', 'The body must be a JSON object.');
  checkDepth(body, c.var.core.config.limits.json_depth);

  const input = new Map<string, unknown>();
  const query = Object.entries(c.req.query()).map(([name, text]) => [name, fromQuery(operation, name, text)] as const);
  for (const [name, value] of [
    ...query,
    ...[body, c.req.param(), extra].flatMap((part) => Object.entries(part ?? {})),
  ]) {
    if (input.has(name) && input.get(name) !== value) {
      throw new BridgeError('invalid_request', `\`${name}\` is given twice, with different values.`);
    }
    input.set(name, value);
  }
  return operation.call(callOf(c), Object.fromEntries(input));
}
