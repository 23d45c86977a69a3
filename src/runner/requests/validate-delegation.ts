import { realpath } from 'node:fs/promises';
import { relative, sep } from 'node:path';
import { requireTier } from '../../core/config/lookup.ts';
import { WORKING } from '../../core/model/records/delegation.ts';
import type { Instruction } from '../../core/model/records/runner.ts';
import type { ValidatedDelegation } from '../../core/services/runner-rpc.ts';
import { BridgeError } from '../../core/util/errors.ts';
import { admit } from '../admission.ts';
import { resolveBase } from '../changes/base.ts';
import type { RunnerDeps } from '../deps.ts';
import { resolveContext } from './context-references.ts';

/** Finds all that would refuse a delegation, before anything is made for it. */
export async function validateDelegation(
  deps: RunnerDeps,
  request: Extract<Instruction, { kind: 'vet' }>,
): Promise<ValidatedDelegation> {
  const tier = requireTier(deps.core.config, request.tier);
  const git = deps.git(deps.stopped);
  const { host, cwd } = await admit(deps, tier, request.leadCwd ?? request.cwd);
  if (request.leadCwd !== undefined) await requireInProject(deps, cwd);
  for (const { taskId, folder } of request.earlier ?? []) await requireSameCheckout(deps, cwd, taskId, folder);
  const context = await resolveContext(deps, cwd, request, tier.deny_read);
  if (!request.isolates) return { host, cwd, context };

  const base = await resolveBase(git, cwd, request.base);
  if (request.leadCwd !== undefined && (await git.isIgnored(cwd)))
    throw new BridgeError('invalid_request', `git ignores \`cwd\`, ${cwd}, so no work in it could be committed.`);
  const { warning } = base === undefined ? await git.inspect(cwd, tier.deny_read) : {};
  if (request.apply) await git.requireMerging(cwd);
  // A tier's set-up may make what git does not bring.
  for (const { path } of tier.setup || request.awaitsFiles ? [] : context) {
    if (await (base === WORKING ? git.wouldSnapshot(cwd, path) : git.isCommitted(cwd, path, base))) continue;
    const [problem, remedy] =
      base === WORKING
        ? ['is ignored by git or too large', 'Put']
        : ['is not committed', 'Commit it, use base: working, or put'];
    const message = `\`context\`: ${JSON.stringify(path)} ${problem}, so the worker's worktree would not have it.`;
    throw new BridgeError('invalid_request', message, `${remedy} its text in \`task\`.`);
  }
  return { host, cwd, context, warning, base };
}

async function requireInProject({ projectFolder, git }: RunnerDeps, cwd: string): Promise<void> {
  const parts = relative(await realpath(projectFolder), cwd).split(sep);
  if (!parts.includes('.git') && (parts[0] !== '..' || (await git().isInProject(cwd)))) return;
  const message = `\`cwd\` ${JSON.stringify(cwd)} is neither in the project, ${projectFolder}, nor in another git worktree of it.`;
  throw new BridgeError('invalid_request', message, 'Run `bridged init` there to give it a daemon of its own.');
}

async function requireSameCheckout({ git }: RunnerDeps, cwd: string, taskId: string, folder: string): Promise<void> {
  if (folder === cwd) return;
  // Outside a repository, every folder that a task can have is in the one project.
  const rootOf = (path: string): Promise<string> =>
    git()
      .locate(path)
      .then(
        ({ root }) => root,
        () => '',
      );
  if ((await rootOf(folder)) === (await rootOf(cwd))) return;
  const message = `Task ${taskId} belongs to another project folder, ${folder}.`;
  throw new BridgeError('invalid_request', message, 'Give that folder as `cwd`, or delegate afresh.');
}
