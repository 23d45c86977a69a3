import { readFileSync } from 'node:fs';
import { type Running, runningIn } from '../adapters/config/running.ts';
import { type Client, createClient } from '../client.ts';
import { BridgeError, messageOf } from '../core/util/errors.ts';
import { fetchDaemon } from './fetch-daemon.ts';
import { noticeText, releaseNotice } from './notices.ts';
import { remark } from './output.ts';
import { findProject, isWorker, workerTarget } from './project.ts';
import { whileResponsive } from './unresponsive.ts';

export class NoDaemon extends Error {}

export interface Target {
  url: string;
  token: string;
  /** Set for a daemon that was found on this machine. */
  running?: Running;
}

export function findTarget(): Target | undefined {
  // When a worker runs the command, it gets that worker's rights and not the owner's.
  if (isWorker()) return workerTarget();
  const { BRIDGED_URL, BRIDGED_TOKEN } = process.env;
  const running = BRIDGED_URL ? undefined : runningIn(findProject());
  const url = BRIDGED_URL?.replace(/\/+$/, '') || running?.url;
  if (!url) return undefined;
  const token = running?.tokenFile ? readFileSync(running.tokenFile, 'utf8') : BRIDGED_TOKEN;
  if (token?.trim()) return { url, token: token.trim(), running };
  throw new BridgeError(
    'unauthorized',
    `The daemon at ${url} takes its token from BRIDGED_TOKEN.`,
    'Set that here too.',
  );
}

export const unreachable = (url: string, error: unknown): NoDaemon =>
  new NoDaemon(`The daemon at ${url} could not be reached: ${messageOf((error as Error).cause ?? error)}.`);

let hasRemarked = false;

/** Says once if the daemon is of another release. */
export function connect({ skipReleaseNotice = false } = {}): Target & { client: Client } {
  const target = findTarget();
  if (!target)
    throw new NoDaemon(
      `No daemon is running for ${findProject().folder}. Start one there with \`bridged serve --detach\`.`,
    );
  const notice = target.running && !skipReleaseNotice && !hasRemarked && releaseNotice(target.running);
  if (notice) remark(noticeText(notice), 'yellow');
  hasRemarked = true;
  const send = (url: string, init: RequestInit): Promise<Response> =>
    whileResponsive(target.running, (signal) =>
      fetchDaemon(url, { ...init, signal: init.signal ? AbortSignal.any([init.signal, signal]) : signal }).catch(
        (error) => Promise.reject(unreachable(target.url, error)),
      ),
    );
  return { ...target, client: createClient({ ...target, fetch: send }) };
}
