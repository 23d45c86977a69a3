// What callers are shown. The views take their types from here, and the OpenAPI document its schemas.

import * as v from 'valibot';
import { agentName } from '../config/agents.ts';
import { HOST_NAMES } from '../config/schema.ts';
import { STATUSES } from '../model/phases.ts';
import { DELAY_REASONS } from '../model/records/task.ts';
import { ARTIFACT_KINDS, ARTIFACT_STATES } from '../policy/artifacts.ts';
import { type ErrorCode, FAILURE_CODES, HTTP_STATUS } from '../util/errors.ts';
import { jsonObject } from '../util/json.ts';

const text = v.optional(v.string());
const number = v.optional(v.number());
const flag = v.optional(v.literal(true));
const paths = v.optional(v.array(v.string()));
const time = v.pipe(v.string(), v.isoTimestamp());
const host = v.picklist(HOST_NAMES);
const agent = v.optional(agentName);
const unavailable = v.optional(v.record(v.string(), v.string()));

/** Typed as any string, because later releases add codes. */
const failureCode: v.GenericSchema<string> = v.picklist(FAILURE_CODES);

const Usage = v.object({
  gateway: text,
  model: text,
  turns: number,
  input_tokens: number,
  output_tokens: number,
  cached_tokens: v.pipe(number, v.description("The part of `input_tokens` that was read from the provider's cache.")),
  cost_usd: number,
  estimated: v.pipe(flag, v.description('The gateway did not report all of the tokens.')),
  seconds: number,
});

const Changes = v.object({
  branch: v.string(),
  base: text,
  commit: v.string(),
  state: v.optional(v.picklist(['pending', 'applied', 'discarded', 'moved'])),
  moved_to: v.pipe(text, v.description('The follow-up that has taken them over.')),
  files: v.array(v.object({ path: v.string(), added: v.number(), removed: v.number(), binary: flag })),
  more_files: number,
  held: v.pipe(paths, v.description('The paths that kept the changes from being applied automatically.')),
});

const TaskError = v.object({ code: failureCode, message: v.string(), last_message: text, paths });

const TaskUsage = v.object({ ...Usage.entries, children_cost_usd: number });

const Check = v.object({
  passed: v.boolean(),
  command: v.array(v.string()),
  ended: v.string(),
  exit_code: number,
  revisions: v.number(),
  output: v.string(),
  stale: v.pipe(flag, v.description('The files that resulted from applying are not those that were checked.')),
  base_passed: v.pipe(v.optional(v.boolean()), v.description("Whether the check passes without the worker's changes.")),
});

export const Task = v.object({
  task_id: v.string(),
  outcome: v.picklist(['queued', 'working', 'needs_input', 'replied', 'failed', 'cancelled']),
  status: v.picklist(STATUSES),
  phase: v.string(),
  session: v.string(),
  tier: v.string(),
  title: v.pipe(text, v.description('In lists: the start of its text.')),
  parent_id: text,
  continues: v.pipe(text, v.description('The task that it follows up.')),
  resumed: v.pipe(
    v.optional(v.boolean()),
    v.description("Whether its worker has that task's conversation, or only a summary."),
  ),
  after: v.pipe(v.optional(v.array(v.string())), v.description('The tasks that must be done before it starts.')),
  question: v.optional(
    v.object({ id: v.string(), kind: v.picklist(['question', 'permission']), text: v.string(), task_id: text }),
  ),
  delay: v.pipe(
    v.optional(v.object({ reason: v.picklist(DELAY_REASONS), since: time, message: v.string() })),
    v.description('Why its model call is waiting.'),
  ),
  steering: v.pipe(
    v.optional(v.object({ count: v.number(), seen: v.number() })),
    v.description('How many messages were added to it, and how many of those its worker has been given.'),
  ),
  warning: text,
  changes: v.optional(Changes),
  saving: v.pipe(flag, v.description('It has ended, and `changes` will follow.')),
  verification: v.optional(Check),
  message: v.pipe(text, v.description('For its own worker: its text.')),
  news: v.pipe(
    text,
    v.description("For its own worker: an added message, an answer, a child's result, or why its reply was refused."),
  ),
  result: text,
  citations: v.pipe(
    v.optional(v.array(v.object({ path: v.string(), lines: v.string(), note: text, text: v.string() }))),
    v.description('The lines that the reply cites, with the `text` that bridged read there.'),
  ),
  requires_citations: v.pipe(flag, v.description('For its own worker: the reply must have `citations`.')),
  data: v.optional(jsonObject),
  error: v.optional(TaskError),
  late_reply: v.optional(
    v.object({ result: v.string(), status: v.optional(v.literal('failed')), data: v.optional(jsonObject) }),
  ),
  usage: v.optional(TaskUsage),
  attempts: v.pipe(
    v.optional(
      v.array(
        v.object({
          tier: v.string(),
          error: TaskError,
          usage: v.optional(TaskUsage),
          changes: v.optional(Changes),
          warning: text,
        }),
      ),
    ),
    v.description('The tries that failed before it was escalated. `usage` includes them.'),
  ),
  next_offset: number,
  created_at: time,
  finished_at: v.optional(time),
});

export const Tasks = v.object({ tasks: v.array(Task), next_offset: number });

export const Diff = v.object({ diff: v.string(), next_offset: number });

export const History = v.object({
  tasks: v.array(Task),
  next: v.pipe(text, v.description('Pass it as `before` for the following page.')),
});

export const PastTask = v.object({
  ...Task.entries,
  questions: v.array(
    v.object({
      id: v.string(),
      kind: v.picklist(['question', 'permission']),
      text: v.string(),
      answer: text,
      allow: v.optional(v.boolean()),
    }),
  ),
  delegated: v.pipe(flag, v.description('It is a delegation, so it can be followed up.')),
  cwd: v.pipe(text, v.description('The folder that it was delegated from.')),
  added_messages: v.optional(v.array(v.string())),
  checks: v.pipe(
    v.optional(v.array(v.object({ ...Check.entries, tier: v.string() }))),
    v.description('Those of every revision and attempt, oldest first.'),
  ),
  children: v.optional(v.array(Task)),
  follow_ups: v.optional(v.array(Task)),
});

export const Delegation = v.object({
  ...Task.entries,
  delegation: v.object({
    action: v.string(),
    target: v.string(),
    task: v.string(),
    max_turns: v.number(),
    context: v.array(v.object({ path: v.string(), lines: text, note: text })),
  }),
  directives: v.array(v.object({ type: v.string() })),
});

export const Session = v.object({
  session: v.string(),
  tier: v.string(),
  host: v.optional(host),
  agent,
  runner: text,
  delegated: v.pipe(flag, v.description('It was started for one delegation.')),
  gateway: text,
  model: text,
  state: v.picklist(['starting', 'idle', 'busy', 'blocked', 'gone']),
  reason: text,
  queued: v.number(),
  current_task: text,
  guarded: v.optional(v.boolean()),
  cwd: text,
  branch: text,
  session_id: text,
  pane_id: text,
  tab_id: text,
  pid: number,
  created_at: v.optional(time),
});

export const Spawned = v.object({ ...Session.entries, token: text });

export const Workers = v.object({ sessions: v.array(Session) });

export const Sessions = v.object({
  ...Workers.entries,
  workspaces: v.array(v.object({ host, workspace_id: v.string(), label: v.string() })),
  unavailable,
});

export const Agents = v.object({
  agents: v.array(
    v.object({
      ...v.partial(Session).entries,
      agent: text,
      workspace_id: text,
      name: text,
      status: text,
      managed: v.boolean(),
    }),
  ),
  unavailable,
});

export const Focused = v.object({ host, machine: v.string(), socket: v.string(), pane_id: v.string() });

export const Tiers = v.object({
  default_tier: text,
  tiers: v.array(
    v.object({
      name: v.string(),
      description: text,
      host: v.picklist(['auto', ...HOST_NAMES]),
      guarded: v.boolean(),
      agent,
      gateway: text,
      model: text,
      permissions: text,
      requires_context: v.optional(v.boolean()),
      max_turns: number,
      delegates_to: v.optional(v.array(v.string())),
      isolation: text,
      verify: v.optional(v.array(v.string())),
    }),
  ),
});

const Spend = v.object({
  day: v.string(),
  tiers: v.array(v.object({ tier: v.string(), tokens: v.number(), cost_usd: number })),
});

export const TierUsage = v.object({
  tiers: v.array(
    v.object({
      tier: v.string(),
      tasks: v.number(),
      passed_first: v.pipe(number, v.description('The tasks that were done with no revision.')),
      passed_revised: v.pipe(number, v.description('Those that were done after one or more.')),
      escalated: v.pipe(number, v.description('Those that failed, and went on in another tier.')),
      ...Usage.entries,
    }),
  ),
  today: v.pipe(
    v.optional(
      v.array(
        v.object({
          tier: v.string(),
          day: v.string(),
          tokens: v.number(),
          cost_usd: number,
          day_tokens: number,
          day_usd: number,
        }),
      ),
    ),
    v.description("This UTC day's spend and budget, for each tier that has either."),
  ),
  days: v.pipe(v.optional(v.array(Spend)), v.description('As many UTC days as were asked for, oldest first.')),
});

export const Activity = v.object({
  task: Task,
  entries: v.array(
    v.object({
      at: time,
      kind: v.picklist(['phase', 'text', 'tool', 'edit', 'steer']),
      text: v.string(),
      detail: text,
      continues: v.optional(v.boolean()),
    }),
  ),
  dropped: v.pipe(number, v.description('How many entries before these are no longer kept.')),
  next: v.pipe(v.number(), v.description('Pass it as `after` to read on.')),
});

export const Artifacts = v.object({
  artifacts: v.array(
    v.object({
      kind: v.picklist(ARTIFACT_KINDS),
      name: v.pipe(v.string(), v.description('A branch, a whole ref or a folder.')),
      commit: text,
      task_id: text,
      runner: v.string(),
      state: v.picklist(ARTIFACT_STATES),
      bytes: number,
      removed: v.boolean(),
      kept: v.pipe(text, v.description('Why it stays. In a dry run, all that lack this would be removed.')),
      loses: v.pipe(text, v.description('What is lost with it.')),
    }),
  ),
  next: v.pipe(text, v.description('Pass it as `after`, with the same flags, to go on.')),
});

export const Asked = v.object({ question_id: v.string(), answer: text });

export const Assignment = v.object({ task_id: v.string(), message: v.string(), news: text, requires_citations: flag });

export const Link = v.object({ url: v.string(), expires_at: time });

export const Reloaded = v.object({
  changed: v.pipe(v.array(v.string()), v.description('The keys whose new values are now in use.')),
  needs_restart: v.pipe(v.array(v.string()), v.description('The keys that keep their old values until a restart.')),
  unset_variables: v.pipe(
    v.array(v.string()),
    v.description('The variables that the config names and the daemon lacks.'),
  ),
});

export const Health = v.object({
  status: v.picklist(['ok', 'degraded']),
  runner: v.boolean(),
  runners: v.optional(v.array(v.string())),
  hosts: v.record(v.string(), v.object({ available: v.boolean(), version: text, protocol: number, reason: text })),
  version: v.string(),
  socket: text,
});

export const Failure = v.object({
  error: v.object({
    code: v.picklist(Object.keys(HTTP_STATUS) as ErrorCode[]),
    message: v.string(),
    hint: text,
    paths,
  }),
});

export type TaskView = v.InferOutput<typeof Task>;
export type PastTaskView = v.InferOutput<typeof PastTask>;
export type SpendView = v.InferOutput<typeof Spend>;
export type DiffView = v.InferOutput<typeof Diff>;
export type SessionView = v.InferOutput<typeof Session>;
export type UsageView = v.InferOutput<typeof Usage>;
export type TierUsageView = v.InferOutput<typeof TierUsage>['tiers'][number];
export type DayView = NonNullable<v.InferOutput<typeof TierUsage>['today']>[number];
export type ActivityView = v.InferOutput<typeof Activity>;
export type ArtifactsView = v.InferOutput<typeof Artifacts>;
export type ArtifactView = ArtifactsView['artifacts'][number];
export type TaskList = v.InferOutput<typeof Tasks>;
export type HealthView = v.InferOutput<typeof Health>;

/** A change that was committed. It never carries a task's text or result. */
export type FeedEvent =
  { event: 'task'; data: TaskView; endsAsyncTask?: true } | { event: 'worker'; data: SessionView & { removed?: true } };
