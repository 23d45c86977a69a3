import * as v from 'valibot';
import type { AgentName } from './agents.ts';
import { argv, count, described, duration, hostChoice, runnerName, text, variable, withoutNul } from './fields.ts';
import { GATEWAY_KEYS } from './gateway.ts';
import { SANDBOX_KEYS } from './sandbox.ts';

const verify = v.strictObject({
  command: described(argv, 'A command that must pass before a reply is accepted.'),
  max_revisions: described(
    v.optional(v.pipe(v.number(), v.safeInteger(), v.minValue(0)), 2),
    'How many more tries the worker gets after a failed check.',
  ),
  timeout: described(v.optional(duration, '10m'), 'How long one check may take.'),
  protect: described(
    v.optional(v.array(text)),
    'Globs of existing files whose change is [never applied automatically](changes.md#changes-that-are-held-back). Default: the usual names of tests.',
  ),
});

/** The first agent is the default. */
export const tierKeys = (agents: AgentName[]) => ({
  description: described(v.optional(v.string()), 'What the lead is told that the tier is for.'),
  agent: described(
    v.optional(v.picklist(agents), agents[0] as AgentName),
    `The [agent](hosts.md) that its workers run: ${agents.map((name) => `\`${name}\``).join(', ')}.`,
  ),
  host: described(
    v.optional(hostChoice),
    '`auto`, `herdr`, `tmux`, `headless` or `attached`. Default: `worker.host`, or `headless` for an agent that runs only there.',
  ),
  workspace: described(
    v.optional(text),
    'A herdr workspace or tmux session for this tier alone. Default: `worker.workspace`.',
  ),
  runners: described(
    v.optional(v.pipe(v.array(runnerName), v.nonEmpty('must name a runner'))),
    'The [runners](deployment.md) that may hold its workers. Default: any.',
  ),
  command: described(
    v.optional(argv),
    "The program and its first arguments, as a list. `custom` needs it. Default: the agent's program, found on `PATH`.",
  ),
  ...GATEWAY_KEYS,
  context_tokens: described(v.optional(count), "The model's window. Agents otherwise assume a very large one."),
  prompt: described(v.optional(withoutNul), "A role, added to the worker's system prompt."),
  permissions: described(
    v.optional(v.picklist(['read_only', 'edits', 'ask', 'auto']), 'edits'),
    '`read_only`, `edits` inside its folder, `ask` before each edit, or `auto`, which [does anything unasked](sandbox.md).',
  ),
  allow_commands: described(
    v.optional(v.array(argv), []),
    'Commands that run without asking, as argv prefixes: `[[npm, test]]`.',
  ),
  ...SANDBOX_KEYS,
  reply: described(
    v.optional(v.picklist(['bridge_reply', 'final_message']), 'bridge_reply'),
    "`final_message` also takes a turn's last message as the reply.",
  ),
  delegates_to: described(
    v.optional(v.array(text), []),
    'The tiers that its workers may [delegate](delegation.md) to.',
  ),
  escalate_to: described(
    v.optional(text),
    'The tier that [takes over](follow-ups.md#escalation) a delegation that fails in this one.',
  ),
  requires_context: described(v.optional(v.boolean(), false), 'Refuses a delegation that names no file.'),
  requires_citations: described(
    v.optional(v.boolean()),
    'Sends back a reply that has no [citations](citations.md). Default: `false`.',
  ),
  max_turns: described(v.optional(count), 'Model calls for one task. Default: no limit.'),
  isolation: described(
    v.optional(v.picklist(['none', 'worktree']), 'none'),
    '`worktree` gives each worker a git worktree and a branch.',
  ),
  base: described(
    v.optional(text),
    "What a delegation's worktree [starts from](changes.md#where-a-worker-starts): `working`, `head` or a git ref. Default: `head`.",
  ),
  apply: described(
    v.optional(v.boolean()),
    "Whether a delegation's changes are [put in the lead's folder](changes.md#applying) once they have passed. Default: `false`.",
  ),
  setup: described(v.optional(argv), 'A command that prepares each new worktree.'),
  setup_inputs: described(
    v.optional(v.pipe(v.array(text), v.nonEmpty('must name at least one file'))),
    'Globs of the files that `setup` depends on. What it made is [reused](changes.md#reusing-the-set-up) while they are unchanged.',
  ),
  verify: described(v.optional(verify), "The check of a worker's work."),
  env: described(v.optional(v.record(variable, withoutNul), {}), 'Variables to set in the worker.'),
  pass_env: described(v.optional(v.array(variable), []), "Variables to copy from bridged's own environment."),
  lease: described(
    v.optional(duration, '60s'),
    'Attached workers only: how long one with a task may go without a call.',
  ),
});

export type TierSettings = v.InferOutput<v.StrictObjectSchema<ReturnType<typeof tierKeys>, undefined>>;
