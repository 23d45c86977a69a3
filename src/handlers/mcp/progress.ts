import type { ServerContext } from '@modelcontextprotocol/server';
import type { Core } from '../../core/ports/core.ts';
import type { Tool } from './tool.ts';

const FIRST_MS = 1000;
const EVERY_MS = 10_000;

export interface Progress {
  /** Sends a piece of the worker's output, where the caller is to get that. */
  onOutput?(text: string): void;
  stop(): void;
}

/**
 * Reports on a call until it is stopped, because some clients give up on one that has been silent for a minute. The count
 * must only rise, so a call that was sent again starts from the seconds that it has `waited`.
 */
export function reportProgress(
  core: Core,
  { mcpReq }: ServerContext,
  tool: Tool,
  onSocket: boolean,
  waited = 0,
): Progress {
  const streaming = tool.streams && core.config.socket.ask_streaming;
  const asked = mcpReq._meta?.progressToken;
  const progressToken = asked ?? (streaming && onSocket ? String(mcpReq.id) : undefined);
  if (progressToken === undefined || (tool.streams && onSocket && !streaming)) return { stop: () => {} };

  let progress = Math.ceil(waited);
  const send = (message: string): void => {
    const params = { progressToken, progress: ++progress, message };
    mcpReq.notify({ method: 'notifications/progress', params }).catch(() => {});
  };
  let cancel = (): void => {};
  const keepAlive = (ms: number): void => {
    cancel = core.clock.after(ms, () => {
      // A client joins the messages of a stream, so they must hold nothing but the worker's output.
      send(streaming ? '' : 'still waiting');
      keepAlive(EVERY_MS);
    });
  };
  if (asked !== undefined) keepAlive(streaming ? EVERY_MS : FIRST_MS);
  return { onOutput: streaming ? send : undefined, stop: () => cancel() };
}
