// Keeps a lead that uses `bridged mcp` told of changes to the tool list, from one daemon to the next.

import { setTimeout as sleep } from 'node:timers/promises';
import {
  CLIENT_CAPABILITIES_META_KEY,
  type JSONRPCMessage,
  type JSONRPCRequest,
  PROTOCOL_VERSION_META_KEY,
} from '@modelcontextprotocol/client';
import { findTarget, type Target } from './connection.ts';

const RETRY_MS = 1000;
const ACKNOWLEDGED = 'notifications/subscriptions/acknowledged';
const LIST_CHANGED = 'notifications/tools/list_changed';

type Tell = (message: JSONRPCMessage) => void;
export const LISTEN = 'subscriptions/listen';

type Exchange = (to: Target, request: JSONRPCRequest, signal: AbortSignal, tell: Tell) => Promise<JSONRPCMessage>;

/** Subscribes again at each new daemon, whose tools may differ. It never starts a daemon. */
export async function keepListening(
  exchange: Exchange,
  request: JSONRPCRequest,
  signal: AbortSignal,
  tell: Tell,
): Promise<void> {
  let isFirst = true;
  const pass: Tell = (message) => {
    if (!('method' in message) || message.method !== ACKNOWLEDGED) return tell(message);
    const { _meta, notifications } = message.params ?? {};
    if (isFirst) tell(message);
    else if ((notifications as { toolsListChanged?: boolean }).toolsListChanged)
      tell({ jsonrpc: '2.0', method: LIST_CHANGED, params: { _meta } });
    isFirst = false;
  };
  /** The daemon that has ended the subscription itself, since it is stopping or has nothing to tell. */
  let ended: string | undefined;
  for (; ; await sleep(RETRY_MS, undefined, { signal })) {
    try {
      const to = findTarget();
      const daemon = to?.running && JSON.stringify(to.running.process);
      if (!to || (daemon && daemon === ended)) continue;
      const answer = await exchange(to, request, signal, pass);
      if (isFirst) return tell(answer);
      ended = daemon;
    } catch {
      // The next try may find a daemon. A lead's own calls tell it why there is none.
    }
  }
}

/** Subscribes on behalf of a client whose protocol has no `subscriptions/listen`. */
export function listenFor(exchange: Exchange, signal: AbortSignal, tell: Tell): Promise<void> {
  const _meta = { [PROTOCOL_VERSION_META_KEY]: '2026-07-28', [CLIENT_CAPABILITIES_META_KEY]: {} };
  const params = { _meta, notifications: { toolsListChanged: true } };
  return keepListening(exchange, { jsonrpc: '2.0', id: 0, method: LISTEN, params }, signal, (message) => {
    if ('method' in message && message.method === LIST_CHANGED) tell({ jsonrpc: '2.0', method: LIST_CHANGED });
  });
}
