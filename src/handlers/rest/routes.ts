import { Hono } from 'hono';
import type * as v from 'valibot';
import { activity, recentTasks, reportActivity } from '../../core/operations/activity.ts';
import { cancel } from '../../core/operations/cancel.ts';
import { apply, discard, readDiff, undo } from '../../core/operations/changes.ts';
import { delegate } from '../../core/operations/delegate.ts';
import { agents, sessions, tiers, workers } from '../../core/operations/discovery.ts';
import { gc } from '../../core/operations/gc.ts';
import { listHistory } from '../../core/operations/history.ts';
import { inbox } from '../../core/operations/inbox.ts';
import type { Operation } from '../../core/operations/operation.ts';
import { readPastTask } from '../../core/operations/past-task.ts';
import { answer, ask } from '../../core/operations/questions.ts';
import { reloadConfig } from '../../core/operations/reload.ts';
import { reply } from '../../core/operations/reply.ts';
import { send } from '../../core/operations/send.ts';
import { listTasks, readSession, readTask } from '../../core/operations/status.ts';
import { steer } from '../../core/operations/steer.ts';
import { pageLink } from '../../core/operations/ui-link.ts';
import { usage } from '../../core/operations/usage.ts';
import { wait } from '../../core/operations/wait.ts';
import { clear, focus, spawn, stop } from '../../core/operations/workers.ts';
import * as schemas from '../../core/views/schemas.ts';
import type { AppEnv } from '../context.ts';
import { invoke } from './invoke.ts';
import { methodAndPath, type RouteName } from './paths.ts';

export interface Route {
  summary: string;
  operation: Operation;
  /** With none, the answer is 204. */
  output?: v.GenericSchema;
  /** Besides or in place of 200: 201 always, 202 for a task that has not ended, and 204 for nothing. */
  also?: 201 | 202 | 204;
  /** The header `Idempotency-Key` stands for `request_id`. */
  idempotent?: true;
}

export const ROUTES = {
  send: { summary: 'Give a worker a task.', operation: send, output: schemas.Task, also: 202, idempotent: true },
  delegate: {
    summary: 'Hand one job to a fresh worker.',
    operation: delegate,
    output: schemas.Delegation,
    also: 202,
    idempotent: true,
  },
  tasks: { summary: 'List all that is unfinished or unread.', operation: listTasks, output: schemas.Tasks },
  wait: { summary: 'Wait for any or all of some tasks.', operation: wait, output: schemas.Tasks },
  task: { summary: 'Read a task.', operation: readTask, output: schemas.Task, also: 202 },
  steer: {
    summary: 'Add a message to a task that has not ended.',
    operation: steer,
    output: schemas.Task,
    also: 202,
    idempotent: true,
  },
  reply: { summary: 'Finish a task.', operation: reply, output: schemas.Task },
  cancel: { summary: 'Cancel a task and its descendants.', operation: cancel, output: schemas.Task },
  diff: { summary: "Read a delegation's changes as a unified diff.", operation: readDiff, output: schemas.Diff },
  apply: { summary: "Put a delegation's changes in its folder.", operation: apply, output: schemas.Task },
  undo: { summary: 'Take applied changes out of the folder again.', operation: undo, output: schemas.Task },
  discard: { summary: 'Delete the branch of changes that are not applied.', operation: discard, output: schemas.Task },
  gc: { summary: 'List and remove what old tasks have left behind.', operation: gc, output: schemas.Artifacts },
  history: { summary: 'Search all tasks, newest first.', operation: listHistory, output: schemas.History },
  pastTask: {
    summary: 'Read all that is known of a task, even after it has expired.',
    operation: readPastTask,
    output: schemas.PastTask,
  },
  ask: { summary: "Ask the task's creator a question.", operation: ask, output: schemas.Asked },
  answer: { summary: "Answer a task's question.", operation: answer, output: schemas.Task, also: 202 },
  activity: { summary: "Read or follow a task's activity.", operation: activity, output: schemas.Activity },
  report: { summary: 'Tell of activity and usage.', operation: reportActivity },
  recent: { summary: 'List the newest tasks.', operation: recentTasks, output: schemas.Tasks },
  usage: {
    summary: 'Read the totals of each tier, and its spend by day.',
    operation: usage,
    output: schemas.TierUsage,
  },
  workers: { summary: 'List the workers.', operation: workers, output: schemas.Workers },
  spawn: { summary: 'Start a worker.', operation: spawn, output: schemas.Spawned, also: 201 },
  stop: { summary: 'Stop a worker, and cancel its tasks.', operation: stop },
  sessions: { summary: "List the workers, and the hosts' workspaces.", operation: sessions, output: schemas.Sessions },
  session: { summary: "Read a worker's state.", operation: readSession, output: schemas.Session },
  clear: { summary: 'Start a new conversation.', operation: clear, output: schemas.Session },
  focus: { summary: "Bring a worker's tab to the front.", operation: focus, output: schemas.Focused },
  agents: { summary: 'List all the agents that the hosts see.', operation: agents, output: schemas.Agents },
  tiers: { summary: 'List the tiers.', operation: tiers, output: schemas.Tiers },
  reload: { summary: 'Read the config file again.', operation: reloadConfig, output: schemas.Reloaded },
  inbox: { summary: 'Take a task, as an attached worker.', operation: inbox, output: schemas.Assignment, also: 204 },
  link: { summary: 'Make a one-time link to the web page.', operation: pageLink, output: schemas.Link, also: 201 },
} as const satisfies Record<RouteName, Route>;

/** `never` for a route whose operation does not return what its `output` says. The typed client relies on that. */
type Sound<R> = R extends { operation: Operation<infer Given, unknown>; output: infer Shape extends v.GenericSchema }
  ? [NonNullable<Given>] extends [v.InferOutput<Shape>]
    ? R
    : never
  : R;

export const ROUTE_LIST = Object.entries(ROUTES satisfies { [Name in RouteName]: Sound<(typeof ROUTES)[Name]> }) as [
  RouteName,
  Route,
][];

export function restRoutes(): Hono<AppEnv> {
  const routes = new Hono<AppEnv>();
  for (const [name, { operation, output, also, idempotent }] of ROUTE_LIST) {
    routes.on(...methodAndPath(name), async (c) => {
      const request_id = idempotent && c.req.header('idempotency-key');
      const answer = await invoke(c, operation, request_id === undefined ? undefined : { request_id });
      if (!output || !answer) return c.body(null, 204);
      const isOpen = also === 202 && !(answer as schemas.TaskView).finished_at;
      return c.json(answer, also === 201 || isOpen ? also : 200);
    });
  }
  return routes;
}
