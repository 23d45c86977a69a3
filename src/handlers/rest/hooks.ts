import { Hono } from 'hono';
import { hook } from '../../core/operations/hooks.ts';
import type { HookDialect } from '../../core/ports/hooks.ts';
import { BridgeError } from '../../core/util/errors.ts';
import { checkDepth, ENVELOPE_DEPTH } from '../../core/util/json.ts';
import { readJson } from '../body.ts';
import { type AppEnv, callOf } from '../context.ts';

export function hookRoutes(dialects: Record<string, HookDialect>): Hono<AppEnv> {
  return new Hono<AppEnv>().post('/hooks/:agent', async (c) => {
    const agent = c.req.param('agent');
    const dialect = Object.hasOwn(dialects, agent) ? dialects[agent] : undefined;
    if (!dialect) throw new BridgeError('unknown_route', `There are no hooks for ${JSON.stringify(agent)}.`);
    const payload = await readJson(c.req);
    checkDepth(payload, ENVELOPE_DEPTH);
    return c.json(await hook(callOf(c), agent, dialect, payload));
  });
}
