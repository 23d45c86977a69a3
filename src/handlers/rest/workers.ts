import { Hono } from 'hono';
import { BridgeError } from '../../core/errors.ts';
import type { HookDialect } from '../../core/hosts.ts';
import { hook } from '../../core/operations/hooks.ts';
import { inbox } from '../../core/operations/inbox.ts';
import { spawn, stop } from '../../core/operations/workers.ts';
import { readJson } from '../body.ts';
import { type AppEnv, callOf } from '../context.ts';
import { invoke } from './route.ts';

export function workerRoutes(dialects: Record<string, HookDialect>): Hono<AppEnv> {
  return new Hono<AppEnv>()
    .post('/workers', async (c) => c.json(await invoke(c, spawn), 201))
    .delete('/workers/:session', async (c) => {
      await invoke(c, stop);
      return c.body(null, 204);
    })
    .get('/inbox', async (c) => {
      const task = await invoke(c, inbox);
      return task ? c.json(task) : c.body(null, 204);
    })
    .post('/hooks/:agent', async (c) => {
      const agent = c.req.param('agent');
      const dialect = Object.hasOwn(dialects, agent) ? dialects[agent] : undefined;
      if (!dialect) throw new BridgeError('unknown_route', `There are no hooks for ${JSON.stringify(agent)}.`);
      return c.json(await hook(callOf(c), agent, dialect, await readJson(c.req)));
    });
}
