import { Hono } from 'hono';
import manifest from '../package.json' with { type: 'json' };
import { authenticate, sha256 } from './core/auth.ts';
import { BridgeError, HTTP_STATUS } from './core/errors.ts';
import type { HookDialect } from './core/hosts.ts';
import { health } from './core/operations/discovery.ts';
import type { Core } from './core/ports.ts';
import { bearerToken, checkHostAndOrigin } from './handlers/access.ts';
import { limitBody } from './handlers/body.ts';
import { type AppEnv, reportable } from './handlers/context.ts';
import { mcpOverHttp } from './handlers/mcp/http.ts';
import { eventRoutes } from './handlers/rest/events.ts';
import { metricRoutes } from './handlers/rest/metrics.ts';
import { sessionRoutes } from './handlers/rest/sessions.ts';
import { taskRoutes } from './handlers/rest/tasks.ts';
import { workerRoutes } from './handlers/rest/workers.ts';

export interface AppDeps {
  core: Core;
  ownerToken: string;
  /** By the agent's name in `/hooks/{agent}`. */
  hooks: Record<string, HookDialect>;
  /** Where the Unix socket is, for `/healthz` to tell the owner. */
  socketPath?: string;
}

/** Every door. It keeps nothing between requests, and reaches the runner only through the store. */
export function createApp({ core, ownerToken, hooks, socketPath }: AppDeps): Hono<AppEnv> {
  const ownerHash = sha256(ownerToken);
  return new Hono<AppEnv>()
    .use(checkHostAndOrigin(core.config))
    .get('/healthz', async (c) => {
      const toOwner = (await sha256(bearerToken(c) ?? '')) === (await ownerHash);
      return c.json({
        ...(await health(core, toOwner)),
        version: manifest.version,
        socket: toOwner ? socketPath : undefined,
      });
    })
    .use(async (c, next) => {
      c.set('core', core);
      c.set('caller', await authenticate(core, await ownerHash, bearerToken(c)));
      await next();
    })
    .use(limitBody(core.config))
    .all('/mcp', mcpOverHttp(core))
    .route('/', taskRoutes)
    .route('/', sessionRoutes)
    .route('/', eventRoutes)
    .route('/', metricRoutes)
    .route('/', workerRoutes(hooks))
    .all('*', (c) => {
      throw new BridgeError('unknown_route', `There is no ${c.req.method} ${JSON.stringify(c.req.path)}.`);
    })
    .onError((thrown, c) => {
      const error = reportable(core, thrown);
      if (error.code === 'unauthorized') c.header('WWW-Authenticate', 'Bearer');
      return c.json({ error }, HTTP_STATUS[error.code]);
    });
}
