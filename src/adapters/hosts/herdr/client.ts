import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as v from 'valibot';
import type { Environment } from '../../../core/policy/guard.ts';
import type { Unsubscribe } from '../../../core/ports/store.ts';
import { BridgeError } from '../../../core/util/errors.ts';
import { truncate } from '../../../core/util/text.ts';
import { afterAwake } from '../../awake-timer.ts';
import { splitLines } from '../../lines.ts';
import { EVENTS, type Method, RESULTS, Reply, type Result } from './schema.ts';

const DEADLINE_MS = 5000;
/** `ping` is answered outside herdr's main loop, and a hung server must not hold up the choice of another host. */
const PING_DEADLINE_MS = 1500;
const MAX_REPLY_BYTES = 16 * 1024 * 1024;
/** An error goes into the log, the store and the lead's context. */
const MAX_QUOTED_CHARS = 500;

export const NOT_RUNNING = 'not_running';

/** `herdrCode` is herdr's own code for the error, or `NOT_RUNNING`. */
export class HerdrError extends BridgeError {
  constructor(
    message: string,
    readonly herdrCode?: string,
  ) {
    super('host_unavailable', message);
  }
}

export const codeOf = (error: unknown): string | undefined =>
  error instanceof HerdrError ? error.herdrCode : undefined;

export const unlessGone = (error: unknown): undefined => {
  if (!codeOf(error)?.endsWith('_not_found')) throw error;
};

export interface Herdr {
  socket: string;
  call<M extends Method>(method: M, params?: object): Promise<Result<M>>;
  /** `wake` is called once the subscription is open, and on each event. `onEnd` is called if herdr ends it. */
  subscribe(wake: () => void, onEnd: () => void): Unsubscribe;
}

/** The order in which herdr itself looks. */
export function findSocket(env: Environment): string {
  if (env.HERDR_SOCKET_PATH) return env.HERDR_SOCKET_PATH;
  const config = join(env.XDG_CONFIG_HOME || (env.HOME ? join(env.HOME, '.config') : tmpdir()), 'herdr');
  const session = env.HERDR_SESSION ?? '';
  const isNamed = /^(?!(\.\.?|default)$)[\w.-]{1,64}$/.test(session);
  return join(config, ...(isNamed ? ['sessions', session] : []), 'herdr.sock');
}

export function herdrClient(path: string, giveUp?: AbortSignal): Herdr {
  /** One request on a connection of its own, which stays open both ways: herdr takes a half-close for a hang-up. */
  function send(
    method: string,
    params: object,
    onLine: (line: string) => void,
    onEnd: (error: HerdrError) => void,
  ): () => void {
    const socket = connect(path);
    const end = (cause: string, code?: string): void => {
      if (!over) onEnd(new HerdrError(code ? cause : `herdr ${method} failed: ${cause}.`, code));
      close();
    };
    let over = false;
    const close = (): void => {
      over = true;
      cancelDeadline();
      giveUp?.removeEventListener('abort', abandon);
      socket.destroy();
    };
    const abandon = (): void => end('bridged is stopping');
    giveUp?.addEventListener('abort', abandon);
    if (giveUp?.aborted) queueMicrotask(abandon);
    const ms = method === 'ping' ? PING_DEADLINE_MS : DEADLINE_MS;
    const cancelDeadline = afterAwake(ms, () => end(`no answer within ${ms / 1000} s`));
    const lines = splitLines(MAX_REPLY_BYTES, (line) => {
      cancelDeadline();
      if (line === undefined) end('its answer is too long');
      else if (!over) onLine(line.toString());
    });
    socket.on('data', lines.push).on('close', () => end('it closed the connection with no answer'));
    socket.on('error', ({ code, message }: NodeJS.ErrnoException) =>
      code === 'ENOENT' || code === 'ECONNREFUSED'
        ? end(`herdr is not running at ${path}.`, NOT_RUNNING)
        : end(message),
    );
    socket.write(`${JSON.stringify({ id: crypto.randomUUID(), method, params })}\n`);
    return close;
  }

  return {
    socket: path,
    async call(method, params = {}) {
      let close = (): void => {};
      const line = await new Promise<string>((resolve, reject) => {
        close = send(method, params, resolve, reject);
      }).finally(() => close());
      return resultOf(method, line);
    },
    // An event's content is never used, since herdr replays old ones and drops new ones. herdr closes the stream after an error.
    subscribe: (wake, onEnd) =>
      send('events.subscribe', { subscriptions: EVENTS.map((type) => ({ type })) }, wake, onEnd),
  };
}

function resultOf<M extends Method>(method: M, line: string): Result<M> {
  const unreadable = (issues: [v.BaseIssue<unknown>, ...unknown[]]): HerdrError =>
    new HerdrError(`herdr ${method} gave an answer that cannot be read, at ${v.getDotPath(issues[0]) ?? 'its start'}.`);
  const reply = v.safeParse(Reply, line);
  if (!reply.success) throw unreadable(reply.issues);
  const { error, result } = reply.output;
  if (error) {
    const [message, code] = [error.message, error.code].map((words) => truncate(words, MAX_QUOTED_CHARS));
    throw new HerdrError(`herdr ${method} failed: ${message} (${code}).`, error.code);
  }
  const parsed = v.safeParse(RESULTS[method] as v.GenericSchema, result);
  if (!parsed.success) throw unreadable(parsed.issues);
  return parsed.output as Result<M>;
}
