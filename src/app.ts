import { Hono } from 'hono';
import { getPath } from 'hono/utils/url';
import manifest from '../package.json' with { type: 'json' };
import { basePathOf } from './core/config/lookup.ts';
import { health } from './core/operations/discovery.ts';
import { secretsOf } from './core/policy/secrets.ts';
import type { Core } from './core/ports/core.ts';
import type { HookDialect } from './core/ports/hooks.ts';
import { authenticate } from './core/services/auth.ts';
import { withSecrets } from './core/services/open-core.ts';
import { BridgeError, HTTP_STATUS } from './core/util/errors.ts';
import { sha256 } from './core/util/hashing.ts';
import { baseUrlOf, bearerToken, checkHostAndOrigin } from './handlers/access.ts';
import { limitBody } from './handlers/body.ts';
import { type AppEnv, reportable } from './handlers/context.ts';
import { mcpOverHttp } from './handlers/mcp/http.ts';
import { type PageFiles, pageRoutes } from './handlers/page.ts';
import { eventRoutes } from './handlers/rest/events.ts';
import { hookRoutes } from './handlers/rest/hooks.ts';
import { metricRoutes } from './handlers/rest/metrics.ts';
import { openApiDocument } from './handlers/rest/openapi.ts';
import { restRoutes } from './handlers/rest/routes.ts';

export interface AppDeps {
  core: Core;
  ownerToken: string;
  /** By the agent's name in `/hooks/{agent}`. */
  hooks: Record<string, HookDialect>;
  /** Where the Unix socket is, for `/healthz` to tell the owner. */
  socketPath?: string;
  /** With none, there is no web page. */
  page?(): Promise<PageFiles>;
}

/** The HTTP app: MCP, REST, hooks and the page. It is stateless, and reaches the runner only through the store. */
export function createApp({ ownerToken, hooks, socketPath, page, ...deps }: AppDeps): Hono<AppEnv> {
  const core = withSecrets(deps.core, secretsOf(deps.core.config, { BRIDGED_TOKEN: ownerToken }));
  const ownerHash = sha256(ownerToken);
  const base = basePathOf(core.config);
  // A proxy may pass the base path on or take it off, so both are served.
  const pathOf = (request: Request): string => {
    const path = getPath(request);
    return path.startsWith(`${base}/`) ? path.slice(base.length) : path;
  };
  return new Hono<AppEnv>({ getPath: pathOf })
    .use(checkHostAndOrigin(core.config))
    .get('/healthz', async (c) => {
      const toOwner = sha256(bearerToken(c) ?? '') === ownerHash;
      return c.json({
        ...(await health(core, toOwner)),
        version: manifest.version,
        socket: toOwner ? socketPath : undefined,
      });
    })
    .route('/', page ? pageRoutes(core, ownerHash, page) : new Hono())
    .use(async (c, next) => {
      c.set('core', core);
      c.set('caller', await authenticate(core, ownerHash, bearerToken(c)));
      await next();
    })
    .use(limitBody(core.config))
    .all('/mcp', mcpOverHttp(core))
    .route('/', restRoutes())
    .route('/', eventRoutes)
    .route('/', metricRoutes)
    .route('/', hookRoutes(hooks))
    .get('/openapi.json', (c) => c.json(openApiDocument(baseUrlOf(c, core.config), Object.keys(core.config.agents))))
    .all('*', (c) => {
      throw new BridgeError('unknown_route', `There is no ${c.req.method} ${JSON.stringify(c.req.path)}.`);
    })
    .onError((thrown, c) => {
      const error = reportable(core, thrown);
      if (error.code === 'unauthorized') c.header('WWW-Authenticate', 'Bearer');
      if (HTTP_STATUS[error.code] === 503) c.header('Retry-After', '1');
      return c.json({ error }, HTTP_STATUS[error.code]);
    });
}
