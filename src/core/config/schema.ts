import * as v from 'valibot';

export const HOST_NAMES = ['herdr', 'tmux', 'headless', 'attached'] as const;
export const AGENT_NAMES = ['claude', 'codex', 'opencode', 'builtin', 'custom'] as const;
export type HostName = (typeof HOST_NAMES)[number];
export type AgentName = (typeof AGENT_NAMES)[number];

export const ONLY_HEADLESS: AgentName[] = ['opencode', 'builtin'];

/** Of a worker or a runner. */
export const NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;
export const VARIABLE = /^[A-Za-z_]\w*$/;

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION = /^(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|d)?$/;

function toMilliseconds(duration: string): number {
  const [, amount, unit = 's'] = DURATION.exec(duration) ?? [];
  return Math.ceil(Number(amount) * (UNIT_MS[unit] ?? 0));
}

const duration = v.pipe(
  v.union([v.string(), v.number()]),
  v.transform(String),
  v.regex(DURATION, 'expected a duration such as 90s, 15m, 2h or 7d'),
  v.transform(toMilliseconds),
  v.minValue(1, 'expected a duration above zero'),
  v.maxValue(36_500 * 86_400_000, 'expected a duration under 100 years'),
);
const withoutNul = v.pipe(v.string(), v.excludes('\0', 'must not hold a NUL character'));
const text = v.pipe(withoutNul, v.nonEmpty('must not be empty'));
const count = v.pipe(v.number(), v.safeInteger(), v.minValue(1));
const variable = v.pipe(v.string(), v.regex(VARIABLE, 'expected the name of an environment variable'));
const argv = v.pipe(v.array(withoutNul, 'expected a list of words, such as [npm, test]'), v.nonEmpty());
const hostChoice = v.picklist(['auto', ...HOST_NAMES]);
const tierName = v.pipe(
  v.string(),
  v.regex(/^[A-Za-z0-9][\w.-]{0,39}$/, "a tier's name has up to 40 letters, digits, dots, dashes or underscores"),
);
const hostname = v.pipe(
  v.string(),
  v.toLowerCase(),
  v.regex(/^([\w.-]+|\[[\da-f:]+\])$/, 'expected a bare host name, with no scheme, port, path or wildcard'),
);
const hostAndPort = v.pipe(
  v.string(),
  v.toLowerCase(),
  v.regex(/^([\w.-]+|\[[\da-f:]+\])(:\d+)?$/, 'expected a host or host:port, with no scheme, path or wildcard'),
);

const withoutLastSlash = v.transform((given: string) => given.trim().replace(/\/+$/, ''));
const publicUrl = v.pipe(
  v.string(),
  v.regex(/^https?:\/\/[^\s@?#\\]+$/, 'expected a URL with no password or query, such as https://example.com/bridged'),
  v.url('expected a URL such as https://example.com/bridged'),
  withoutLastSlash,
);
const basePath = v.pipe(
  v.string(),
  v.regex(/^(\/[\w~-][\w.~-]*)*\/?$/, 'expected a path such as /bridged'),
  withoutLastSlash,
);

const runnerName = v.pipe(
  v.string(),
  v.regex(NAME, "a runner's name has up to 64 letters, digits, dots, dashes or underscores"),
);
// The message never quotes it, since it may hold a password.
const NO_STORE = 'expected lmdb, memory, or a URL such as redis://127.0.0.1:6379';
const storageUrl = v.pipe(
  v.string(),
  v.regex(/^(lmdb|memory|rediss?:\/\/[^\s/?#]+(\/\d*)?)$/, NO_STORE),
  v.check((url) => !url.includes(':') || URL.canParse(url), NO_STORE),
);

const TierSchema = v.pipe(
  v.strictObject({
    description: v.optional(v.string()),
    agent: v.optional(v.picklist(AGENT_NAMES), 'claude'),
    host: v.optional(hostChoice),
    workspace: v.optional(text),
    runners: v.optional(v.pipe(v.array(runnerName), v.nonEmpty('must name a runner'))),
    command: v.optional(argv),
    // Whether the URL is sound is for the guard to say, so that one bad tier does not stop the daemon.
    base_url: v.optional(v.pipe(v.string(), withoutLastSlash)),
    token_env: v.optional(variable),
    model: v.optional(text),
    context_tokens: v.optional(count),
    prompt: v.optional(withoutNul),
    permissions: v.optional(v.picklist(['read_only', 'edits', 'ask']), 'edits'),
    allow_commands: v.optional(v.array(argv), []),
    reply: v.optional(v.picklist(['bridge_reply', 'final_message']), 'bridge_reply'),
    env: v.optional(v.record(variable, withoutNul), {}),
    pass_env: v.optional(v.array(variable), []),
    lease: v.optional(duration, '60s'),
    requires_context: v.optional(v.boolean(), false),
    max_turns: v.optional(count),
    delegates_to: v.optional(v.array(text), []),
    isolation: v.optional(v.picklist(['none', 'worktree']), 'none'),
    setup: v.optional(argv),
    verify: v.optional(
      v.strictObject({
        command: argv,
        max_revisions: v.optional(v.pipe(v.number(), v.safeInteger(), v.minValue(0)), 2),
        timeout: v.optional(duration, '10m'),
      }),
    ),
  }),
  v.check(
    (tier) => !ONLY_HEADLESS.includes(tier.agent) || ['auto', 'headless'].includes(tier.host ?? 'auto'),
    ({ input }) => `the ${input.agent} agent runs only on the headless host`,
  ),
  v.check(
    (tier) => tier.host !== 'attached' || tier.isolation === 'none',
    'an attached worker chooses its own folder, so it cannot be given a worktree',
  ),
  v.check(
    (tier) => tier.agent !== 'custom' || tier.host === 'attached' || tier.command !== undefined,
    'a custom agent needs a command, such as [node, agent.mjs]',
  ),
);

const section = <Entries extends v.ObjectEntries>(entries: Entries) =>
  v.optional(v.strictObject(entries), {} as v.InferInput<v.StrictObjectSchema<Entries, undefined>>);

const strayTargets = (tiers: Record<string, { delegates_to: string[] }>): string[] =>
  Object.values(tiers).flatMap((tier) => tier.delegates_to.filter((name) => !Object.hasOwn(tiers, name)));

export const ConfigSchema = v.pipe(
  v.strictObject({
    server: section({
      host: v.optional(text, '127.0.0.1'),
      port: v.optional(v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(65_535))),
      allowed_hosts: v.optional(v.array(hostname), []),
      public_url: v.optional(publicUrl),
      base_path: v.optional(basePath),
      trust_proxy: v.optional(v.boolean(), false),
    }),
    state_dir: v.optional(text),
    log_dir: v.optional(v.union([v.literal(false), text])),
    log_level: v.optional(v.picklist(['debug', 'info', 'warn', 'error']), 'info'),
    storage: section({
      url: v.optional(storageUrl, 'lmdb'),
      prefix: v.optional(
        v.pipe(
          v.string(),
          v.regex(/^[\w.-]+(:[\w.-]+)*:?$/, 'expected letters, digits, dots, dashes, underscores or colons'),
        ),
        'bridged',
      ),
      password_env: v.optional(variable),
    }),
    runner: section({ name: v.optional(runnerName), grace: v.optional(duration, '45s') }),
    sentinels: section({ root: v.optional(text) }),
    socket: section({ path: v.optional(text), ask_streaming: v.optional(v.boolean(), true) }),
    herdr: section({ socket: v.optional(text) }),
    tmux: section({ socket: v.optional(text) }),
    tasks: section({
      ttl: v.optional(duration, '15m'),
      unread_ttl: v.optional(duration, '7d'),
      activity_ttl: v.optional(duration, '7d'),
    }),
    limits: section({
      request_bytes: v.optional(count, 4 * 1024 * 1024),
      json_depth: v.optional(v.pipe(count, v.maxValue(1000)), 64),
      queued_tasks: v.optional(count, 1000),
      delegation_depth: v.optional(count, 2),
      open_waits: v.optional(count, 20_000),
    }),
    guard: section({
      allowlist: v.optional(v.array(hostAndPort), []),
      primary: v.optional(v.picklist(['strict', 'warn']), 'strict'),
    }),
    worker: section({
      host: v.optional(hostChoice, 'auto'),
      placement: v.optional(v.picklist(['tab', 'pane']), 'tab'),
      workspace: v.optional(text, 'workers'),
      tab_label: v.optional(text, '{tier} {seq}'),
      max: v.optional(count, 8),
    }),
    default_tier: v.optional(text),
    tiers: v.optional(v.record(tierName, TierSchema), {}),
  }),
  v.forward(
    v.check(
      (config) => config.default_tier === undefined || Object.hasOwn(config.tiers, config.default_tier),
      'names no tier under `tiers`',
    ),
    ['default_tier'],
  ),
  v.forward(
    v.check(
      (config) => strayTargets(config.tiers).length === 0,
      ({ input }) => `delegates_to names no tier: ${strayTargets(input.tiers).join(', ')}`,
    ),
    ['tiers'],
  ),
);

/** Every default is filled in, and every duration is in milliseconds. */
export type Config = v.InferOutput<typeof ConfigSchema>;
export type Tier = v.InferOutput<typeof TierSchema> & { name: string };

export const parseConfig = (input: v.InferInput<typeof ConfigSchema>): Config => v.parse(ConfigSchema, input);
