import { Hono } from 'hono';
import { cancel } from '../../core/operations/cancel.ts';
import { reply } from '../../core/operations/reply.ts';
import { status } from '../../core/operations/status.ts';
import { wait } from '../../core/operations/wait.ts';
import type { AppEnv } from '../context.ts';
import { answer, invoke } from './route.ts';

export const taskRoutes = new Hono<AppEnv>()
  .get('/tasks', async (c) => answer(c, await invoke(c, status)))
  .post('/tasks/wait', async (c) => c.json(await invoke(c, wait)))
  .get('/tasks/:task_id', async (c) => answer(c, await invoke(c, status)))
  .post('/tasks/:task_id/reply', async (c) => c.json(await invoke(c, reply)))
  .post('/tasks/:task_id/cancel', async (c) => c.json(await invoke(c, cancel)));
