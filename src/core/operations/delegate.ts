import * as v from 'valibot';
import type { Tier } from '../config/schema.ts';
import type { DelegationOptions } from '../model/records/delegation.ts';
import { isAtWork, isSettled, withWork } from '../model/task.ts';
import type { Caller } from '../policy/access.ts';
import { requireTarget } from '../policy/delegation.ts';
import { within } from '../policy/limits.ts';
import { rulesOf } from '../policy/rules.ts';
import {
  continueFrom,
  type Earlier,
  findLinked,
  inheritedBy,
  type Links,
  sharedRunner,
  waitForAll,
} from '../services/earlier-tasks.ts';
import { callRunner, type ValidatedDelegation } from '../services/runner-rpc.ts';
import { requireFolderRunner, runnerFor } from '../services/runners.ts';
import { createWorker } from '../services/sessions.ts';
import { enqueue, findRetriedTask, idempotencyKeyOf, type Submission } from '../services/submission.ts';
import { mustWait } from '../state/capacity.ts';
import { hasPendingChanges } from '../state/delegations.ts';
import { KEYS } from '../state/keys.ts';
import { amendTask } from '../state/registry.ts';
import { readerOf, type Tx, transact } from '../state/transaction.ts';
import { BridgeError } from '../util/errors.ts';
import { truncate } from '../util/text.ts';
import { firstPromptOf } from '../views/prompts.ts';
import { collectNewTask } from './collect.ts';
import { DEFAULT_WAIT_S, id, requestId, taskText, timeoutSeconds, waitSeconds } from './fields.ts';
import { ANYONE, blocking, operation, redactIfWorker } from './operation.ts';

const DIRECTIVES = [{ type: 'delegate' }, { type: 'stop_processing' }];
const TIER_DECIDES = -1;

const words = (most: number): v.OptionalSchema<v.GenericSchema<string>, undefined> =>
  v.optional(v.pipe(v.string(), v.maxLength(most)));
const reference = v.strictObject({ path: words(4096), lines: words(200), note: words(4000) });

/** Only the owner may give these. */
export const OWNER_FIELDS = {
  cwd: v.optional(
    v.pipe(v.string(), v.nonEmpty(), v.maxLength(4096), v.description('Your folder, if not the project.')),
  ),
  base: v.optional(v.pipe(id, v.description('working, head or a git ref.'))),
  apply: v.optional(v.pipe(v.boolean(), v.description('Put the change in your folder once it passes.'))),
  unprotect: v.optional(
    v.pipe(
      v.array(v.pipe(v.string(), v.nonEmpty(), v.maxLength(500))),
      v.maxLength(200),
      v.description('Globs of the existing tests that it must edit or delete. Without it, such a change is held back.'),
    ),
  ),
};

/** The caller's choices, with an earlier task's and then the tier's as their defaults. A child task never applies. */
function optionsOf(
  caller: Caller,
  tier: Tier,
  given: { cwd?: string; base?: string; apply?: boolean; unprotect?: string[] },
  continued: Required<Earlier> | undefined,
): DelegationOptions {
  const named = Object.entries(given).find(([, value]) => value !== undefined)?.[0];
  if (caller.role === 'worker' && named) throw new BridgeError('forbidden', `Only the owner may give \`${named}\`.`);
  if (tier.isolation !== 'worktree' && (given.apply || given.base !== undefined)) {
    const message = `\`${given.apply ? 'apply' : 'base'}\` needs a worktree, and tier "${tier.name}" works in the folder itself.`;
    throw new BridgeError('invalid_request', message, 'Leave it out, or give the tier isolation: worktree.');
  }
  if (
    continued &&
    hasPendingChanges(continued.delegation) &&
    (tier.isolation !== 'worktree' || given.base !== undefined)
  ) {
    const why =
      given.base === undefined ? `tier "${tier.name}" has no worktree for them` : 'they have a `base` of their own';
    const message = `Task ${continued.task.id} has pending changes, which would move to the new task, but ${why}.`;
    throw new BridgeError('invalid_request', message, 'Apply or discard them first.');
  }
  const inherited = continued ? inheritedBy(tier, continued) : {};
  const applies = caller.role === 'owner' && (given.apply ?? inherited.apply ?? tier.apply);
  return {
    base: given.base ?? inherited.base ?? tier.base,
    apply: applies || undefined,
    unprotect: given.unprotect ?? inherited.unprotect,
  };
}

/** The folders that a new task must share. A standing worker's task has none on record. */
const foldersOf = (earlier: Earlier[]): { taskId: string; folder: string }[] =>
  earlier.flatMap(({ task, delegation }) => (delegation ? { taskId: task.id, folder: delegation.folder } : []));

export const delegate = operation(
  ANYONE,
  {
    target: id,
    task: taskText,
    context: v.optional(
      v.pipe(v.array(reference), v.maxLength(200), v.description('Files to read first. `lines` is like "10-40".')),
      [],
    ),
    continue: v.optional(v.pipe(id, v.description('An ended task to follow up. Its worker remembers it.'))),
    after: v.optional(v.pipe(v.array(id), v.maxLength(100), v.description('Tasks that must be done first.'))),
    ...OWNER_FIELDS,
    max_turns: v.optional(
      v.pipe(v.number(), v.integer(), v.minValue(TIER_DECIDES), v.notValue(0, 'must be -1, or at least 1')),
      TIER_DECIDES,
    ),
    wait_s: waitSeconds(DEFAULT_WAIT_S),
    timeout_s: timeoutSeconds,
    request_id: requestId,
  },
  (call, { target, max_turns, wait_s, timeout_s, request_id, cwd, base, apply, unprotect, ...input }) =>
    blocking(call, wait_s, async () => {
      const { core, caller, pageBytes } = call;
      const parent = caller.role === 'worker' ? caller.worker : undefined;
      const task = redactIfWorker(call, input.task);
      const context = input.context.flatMap(({ path, lines, note }) =>
        path ? [{ path, lines, note: note && redactIfWorker(call, note) }] : [],
      );
      const links = { continues: input.continue, after: input.after?.length ? [...new Set(input.after)] : undefined };
      const tier = requireTarget(core.config, caller, target, context.length > 0 || links.continues !== undefined);
      const given = { cwd, base, apply, unprotect };
      // Left out unless given, so that a retry still matches a request that an older release stored.
      const extras = [given, links].filter((group) => Object.values(group).some((value) => value !== undefined));
      const idempotency = idempotencyKeyOf(
        request_id,
        ['delegate', target, task, context, max_turns, timeout_s, ...extras],
        parent?.current,
      );

      let taskId = await findRetriedTask(readerOf(core), idempotency, core.clock.now());
      if (!taskId) {
        const { continued, after } = await findLinked(readerOf(core), caller, links);
        const options = optionsOf(caller, tier, given, continued);
        const earlier = continued ? [continued, ...after] : after;
        // A child works in its parent's folder, unless its tier is served only elsewhere.
        const beside = parent && (tier.runners?.includes(parent.runner) ?? true) ? parent : undefined;
        const shared = beside ? undefined : sharedRunner(tier, earlier);
        const runner = beside?.runner ?? (await (shared ? requireFolderRunner(core, shared) : runnerFor(core, tier)));
        const inWorktree = beside?.worktree ? true : beside?.job?.inWorktree;
        const isolates = tier.isolation === 'worktree' && !inWorktree;
        const carries = continued !== undefined && hasPendingChanges(continued.delegation);
        const validated = await callRunner(core, runner, {
          kind: 'vet',
          tier: target,
          cwd: beside?.cwd,
          leadCwd: cwd,
          context,
          isolates,
          base: options.base,
          apply: options.apply,
          earlier: foldersOf(earlier),
          awaitsFiles: carries || after.some(({ task }) => !isSettled(task)) || undefined,
        });
        const message = firstPromptOf(task, validated.context);
        const maxTurns = max_turns === TIER_DECIDES ? undefined : max_turns;
        const submission = { message, timeoutS: timeout_s, async: wait_s === 0, idempotency, maxTurns, subject: task };
        taskId = await transact(
          core,
          KEYS.workerIndex,
          async (tx) =>
            (await findRetriedTask(tx, idempotency, tx.now)) ??
            createDelegation(
              tx,
              tier,
              { ...options, ...validated, base: validated.base, runner, inWorktree },
              submission,
              caller,
              links,
            ),
        );
      }
      const echoed = pageBytes ? truncate(task, pageBytes / 4) : task;
      const delegation = { action: 'delegate', target, task: echoed, max_turns, context };
      const room = pageBytes && Math.max(pageBytes / 2, pageBytes - JSON.stringify(delegation).length);
      return {
        ...(await collectNewTask({ ...call, pageBytes: room }, taskId, wait_s)),
        delegation,
        directives: DIRECTIVES,
      };
    }),
);

/** Creates the worker, its one task and the delegation's record. Returns the task's id. */
async function createDelegation(
  tx: Tx,
  tier: Tier,
  validated: ValidatedDelegation & DelegationOptions & { runner: string; inWorktree?: true },
  submission: Submission,
  caller: Caller,
  links: Links,
): Promise<string> {
  const creator = caller.role === 'worker' ? caller.worker : undefined;
  const { continued, after } = await findLinked(tx, caller, links);
  const id = tx.core.newId();
  const parent = creator?.current ? await tx.get(KEYS.task(creator.current)) : undefined;
  if (creator && !isAtWork(parent)) {
    throw new BridgeError('conflict', 'A worker can delegate only while it is at work on a task.');
  }
  const children = parent?.work?.children ?? [];
  if (children.length >= tx.core.config.limits.queued_tasks)
    throw new BridgeError('queue_full', `This task has delegated ${children.length} times already.`);
  const rules = rulesOf(tx.core.config, tier);
  const name = await createWorker(tx, {
    tier: tier.name,
    rules: { ...rules, ...(parent?.rules && within(parent.rules, rules)) },
    agent: tier.agent,
    host: validated.host,
    cwd: validated.cwd,
    runner: validated.runner,
    held: (await mustWait(tx, creator?.name)) || continued || links.after ? true : undefined,
    job: {
      depth: (creator?.job?.depth ?? 0) + 1,
      above: creator ? [...(creator.job?.above ?? []), creator.tier] : [],
      under: creator?.name,
      inWorktree: validated.inWorktree,
      taskId: id,
      after: links.after,
      follows: continued?.task.session,
      resumes: continued?.task.tier === tier.name ? continued.task.id : undefined,
    },
  });
  await enqueue(tx, name, submission, {
    id,
    after: links.after,
    parent: parent && { taskId: parent.id, workerId: parent.workerId },
    warning: validated.warning,
  });
  const { runner, cwd: folder, base, apply, unprotect } = validated;
  tx.put(KEYS.delegation(id), { runner, folder, base, apply, unprotect });
  if (parent)
    await amendTask(tx, parent.id, (task) => withWork(task, { children: [...children, { id, tier: tier.name }] }));
  if (continued) await continueFrom(tx, id, continued);
  await waitForAll(tx, id, after);
  return id;
}
