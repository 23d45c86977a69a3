import { Hono } from 'hono';
import { cancel } from '../../core/operations/cancel.ts';
import { delegate } from '../../core/operations/delegate.ts';
import { answer as answerQuestion, ask } from '../../core/operations/questions.ts';
import { reply } from '../../core/operations/reply.ts';
import { status } from '../../core/operations/status.ts';
import { wait } from '../../core/operations/wait.ts';
import type { AppEnv } from '../context.ts';
import { answer, idempotencyKey, invoke } from './route.ts';

export const taskRoutes = new Hono<AppEnv>()
  .get('/tasks', async (c) => answer(c, await invoke(c, status)))
  .post('/tasks/wait', async (c) => c.json(await invoke(c, wait)))
  .get('/tasks/:task_id', async (c) => answer(c, await invoke(c, status)))
  .post('/tasks/:task_id/reply', async (c) => c.json(await invoke(c, reply)))
  .post('/tasks/:task_id/questions', async (c) => c.json(await invoke(c, ask)))
  .post('/tasks/:task_id/answer', async (c) => answer(c, await invoke(c, answerQuestion)))
  .post('/delegations', async (c) => answer(c, await invoke(c, delegate, idempotencyKey(c))))
  .post('/tasks/:task_id/cancel', async (c) => c.json(await invoke(c, cancel)));
