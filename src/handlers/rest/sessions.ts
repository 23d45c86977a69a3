import { Hono } from 'hono';
import { agents, sessions, tiers } from '../../core/operations/discovery.ts';
import { send } from '../../core/operations/send.ts';
import { status } from '../../core/operations/status.ts';
import { clear } from '../../core/operations/workers.ts';
import type { AppEnv } from '../context.ts';
import { answer, idempotencyKey, invoke } from './route.ts';

export const sessionRoutes = new Hono<AppEnv>()
  .get('/sessions', async (c) => c.json(await invoke(c, sessions)))
  .get('/sessions/:session/status', async (c) => answer(c, await invoke(c, status)))
  .post('/sessions/:session/messages', async (c) => answer(c, await invoke(c, send, idempotencyKey(c))))
  .post('/sessions/:session/clear', async (c) => c.json(await invoke(c, clear)))
  .get('/agents', async (c) => c.json(await invoke(c, agents)))
  .get('/tiers', async (c) => c.json(await invoke(c, tiers)));
