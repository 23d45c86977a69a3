import * as v from 'valibot';
import {
  basePath,
  count,
  described,
  duration,
  hostAndPort,
  hostChoice,
  hostname,
  publicUrl,
  runnerName,
  section,
  storageUrl,
  text,
  variable,
} from './fields.ts';

const port = v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(65_535));
const keyPrefix = v.pipe(
  v.string(),
  v.regex(/^[\w.-]+(:[\w.-]+)*:?$/, 'expected letters, digits, dots, dashes, underscores or colons'),
);

export const DAEMON_KEYS = {
  server: section('The HTTP server.', {
    host: described(v.optional(text, '127.0.0.1'), 'The address to listen on.'),
    port: described(
      v.optional(port),
      '`0` picks a free one. A configured port that is taken is an error. Default: the last one used, else 8765, else any free one.',
    ),
    allowed_hosts: described(
      v.optional(v.array(hostname), []),
      'More names that the `Host` and `Origin` headers may carry, besides loopback, `server.host` and that of `server.public_url`.',
    ),
    public_url: described(
      v.optional(publicUrl),
      'Where workers and browsers reach the daemon, [behind a proxy](deployment.md).',
    ),
    base_path: described(
      v.optional(basePath),
      'The path that the routes are [served under](deployment.md). Default: the path of `server.public_url`.',
    ),
    trust_proxy: described(
      v.optional(v.boolean(), false),
      "Believes [a proxy's](deployment.md) `X-Forwarded-Host` and `X-Forwarded-Proto`.",
    ),
  }),
  state_dir: described(
    v.optional(text),
    "Holds the store, the owner's token, the workers' private folders, and the `conversations` that follow-ups resume. Default: one for each project, under `XDG_STATE_HOME/bridged`.",
  ),
  log_dir: described(
    v.optional(v.union([v.literal(false), text])),
    'Holds `bridged.log`, which is rotated at 16 MiB. With `false`, logs go only to standard error. Default: `<state_dir>/logs`.',
  ),
  log_level: described(
    v.optional(v.picklist(['debug', 'info', 'warn', 'error']), 'info'),
    '`debug`, `info`, `warn` or `error`. Lines are JSON, with no secret and no task text.',
  ),
  storage: section('Where tasks and workers are stored.', {
    url: described(
      v.optional(storageUrl, 'lmdb'),
      '`memory` keeps nothing over a restart. A `redis://` or `rediss://` URL is [a shared store](deployment.md).',
    ),
    prefix: described(v.optional(keyPrefix, 'bridged'), 'What the keys in [a shared store](deployment.md) begin with.'),
    password_env: described(
      v.optional(variable),
      'The variable that holds the password of [a shared store](deployment.md).',
    ),
  }),
  runner: section('The part that runs workers, where several share a store.', {
    name: described(
      v.optional(runnerName),
      "This [runner's](deployment.md) name on a shared store. Default: the machine's name.",
    ),
    grace: described(
      v.optional(duration, '45s'),
      'How long after its lease ran out [a runner](deployment.md) is given up on.',
    ),
  }),
  socket: section('MCP over a Unix socket.', {
    path: described(
      v.optional(text),
      'The [Unix socket](async.md#the-socket). Default: `<state_dir>/run/mcp.sock`, or under `/tmp/bridged-<uid>` if that is too long to bind.',
    ),
    ask_streaming: described(
      v.optional(v.boolean(), true),
      "Whether a blocking `entropic.ask` gets the worker's output as progress.",
    ),
  }),
  mcp: section('What the lead reads.', {
    answers: described(
      v.optional(v.picklist(['full', 'brief']), 'full'),
      '`brief` makes each `bridge_*` tool answer the owner with [one short text](leads.md#brief-answers), in place of JSON.',
    ),
  }),
  sentinels: section('The files that say that a task has ended.', {
    root: described(
      v.optional(text),
      '[Sentinels](async.md#sentinels) go in its `async` folder. With no root and `log_dir: false`, none is written. Default: `log_dir`.',
    ),
  }),
  tasks: section('How long finished tasks are kept.', {
    ttl: described(v.optional(duration, '15m'), 'How long a finished task is kept after its result was first read.'),
    unread_ttl: described(v.optional(duration, '7d'), "How long an unread result, or a dead worker's name, is kept."),
    activity_ttl: described(
      v.optional(duration, '7d'),
      "How long a task's [history](api.md#history), activity and changes are kept after the task has expired.",
    ),
  }),
  limits: section('Bounds on what callers may ask for.', {
    request_bytes: described(v.optional(count, 4 * 1024 * 1024), 'The size of one request.'),
    json_depth: described(v.optional(v.pipe(count, v.maxValue(1000)), 64), "The nesting of a request's JSON."),
    queued_tasks: described(
      v.optional(count, 1000),
      'Tasks queued for one worker, delegations queued for a slot, and children of one task.',
    ),
    delegation_depth: described(v.optional(count, 2), 'Delegations in one chain.'),
    open_waits: described(v.optional(count, 20_000), 'Calls that block, and event streams, at once.'),
  }),
  guard: section("Keeps workers off the lead's subscription.", {
    allowlist: described(
      v.optional(v.array(hostAndPort), []),
      'The hosts that workers may call, as `host` or `host:port`. Loopback always may be called.',
    ),
    primary: described(
      v.optional(v.picklist(['strict', 'warn']), 'strict'),
      "`warn` only logs a base URL in the lead's environment, where `strict` [refuses the worker](security.md).",
    ),
  }),
};

export const WORKER_KEYS = {
  worker: section('Where workers run, and how many.', {
    host: described(v.optional(hostChoice, 'auto'), 'The [host](hosts.md) of tiers that name none.'),
    workspace: described(v.optional(text, 'workers'), 'The herdr workspace or tmux session that holds the workers.'),
    placement: described(
      v.optional(v.picklist(['tab', 'pane']), 'tab'),
      'In herdr, `pane` makes each worker a split instead of a tab.',
    ),
    tab_label: described(
      v.optional(text, '{tier} {seq}'),
      "A worker's label. It may use `{tier}`, `{seq}`, `{name}` and `{agent}`.",
    ),
    max: described(v.optional(count, 8), "Workers running at once. Attached ones and workers' children do not count."),
  }),
  herdr: section('The herdr host.', {
    socket: described(
      v.optional(text),
      'The socket of another herdr server. Default: [as herdr finds it](hosts.md#herdr).',
    ),
  }),
  tmux: section('The tmux host.', {
    socket: described(v.optional(text), 'The socket of another tmux server. Default: your own server.'),
  }),
  default_tier: described(
    v.optional(text),
    'The tier of the `default` session. Default: the only tier, if there is one.',
  ),
};
