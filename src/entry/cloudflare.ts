// The api role on Cloudflare Workers. Nothing may outlive a request there, so each has its own connection to the store.

import { hookDialects } from '../adapters/agents/dialects.ts';
import { systemClock } from '../adapters/clock.ts';
import { readConfig } from '../adapters/config/yaml.ts';
import { redisStore } from '../adapters/storage/redis.ts';
import { createApp } from '../app.ts';
import { isShared } from '../core/config/lookup.ts';
import type { Config } from '../core/config/schema.ts';
import type { Environment } from '../core/policy/guard.ts';
import { secretsOf } from '../core/policy/secrets.ts';
import type { Log } from '../core/ports/core.ts';
import type { Store } from '../core/ports/store.ts';
import { openCore } from '../core/services/open-core.ts';
import { HTTP_STATUS, problemOf } from '../core/util/errors.ts';
import { tooManyWaits } from '../core/util/wait-limit.ts';
import { pageFiles } from './page.ts';

/** Each wait holds two connections to the store. */
const MAX_WAITS = 200;
/** A request whose caller hangs up may be killed silently, so its count against the limit expires unless it is renewed. */
const WAIT_TTL_MS = 300_000;

const openWaits = new Set<{ until: number }>();
let loaded: { text?: string; config: Config } | undefined;

const writer =
  (level: keyof Log): Log['info'] =>
  (fields, msg) =>
    console[level](
      JSON.stringify({ level, ...fields, msg }, (_, value) => (value instanceof Error ? value.stack : value)),
    );

const log: Log = { debug: () => {}, info: writer('info'), warn: writer('warn'), error: writer('error') };

function configOf({ BRIDGED_CONFIG: text, BRIDGED_TOKEN }: Environment): Config {
  if (!loaded || loaded.text !== text) loaded = { text, config: readConfig(text ?? '', 'BRIDGED_CONFIG') };
  if (!isShared(loaded.config)) throw new Error('BRIDGED_CONFIG must set storage.url to redis://… or rediss://….');
  if (!BRIDGED_TOKEN?.trim()) throw new Error('The secret BRIDGED_TOKEN is not set.');
  return loaded.config;
}

function enterWait(limit: number): () => void {
  for (const wait of openWaits) if (wait.until < Date.now()) openWaits.delete(wait);
  if (openWaits.size >= limit) throw tooManyWaits(limit);
  const wait = { until: Date.now() + WAIT_TTL_MS };
  openWaits.add(wait);
  const renewing = setInterval(() => {
    wait.until = Date.now() + WAIT_TTL_MS;
  }, WAIT_TTL_MS / 2);
  return () => {
    clearInterval(renewing);
    openWaits.delete(wait);
  };
}

async function answer(request: Request, env: Environment, config: Config, store: Store): Promise<Response> {
  const core = await openCore({ config, store, clock: systemClock, log, secrets: secretsOf(config, env) });
  const waits = {
    ...core.waits,
    open: () => openWaits.size,
    enter: () => enterWait(Math.min(MAX_WAITS, config.limits.open_waits)),
  };
  const app = createApp({
    core: { ...core, waits },
    ownerToken: String(env.BRIDGED_TOKEN).trim(),
    hooks: hookDialects,
    page: pageFiles,
  });
  return app.fetch(request);
}

export default {
  async fetch(
    request: Request,
    env: Environment,
    context: { waitUntil(work: Promise<unknown>): void },
  ): Promise<Response> {
    let store: Store | undefined;
    try {
      const config = configOf(env);
      store = await redisStore(config.storage, env);
      const response = await answer(request, env, config, store);
      const { readable, writable } = new TransformStream();
      const sent = response.body?.pipeTo(writable).catch(() => {}) ?? Promise.resolve();
      context.waitUntil(sent.then(store.close));
      return new Response(response.body && readable, response);
    } catch (thrown) {
      await store?.close();
      log.error({ err: thrown }, 'cannot serve');
      // The caller has shown no token yet, so the cause is for the log alone.
      const { code } = problemOf(thrown);
      const error = {
        code,
        message: `This replica cannot ${code === 'internal' ? 'start' : 'reach its store'}. Its log has the cause.`,
      };
      return Response.json({ error }, { status: HTTP_STATUS[code], headers: { 'Retry-After': '1' } });
    }
  },
};
