import type { Instruction } from '../../core/model/records/runner.ts';
import { ARTIFACT_KINDS, type Artifact, judgeArtifacts } from '../../core/policy/artifacts.ts';
import { forgetPastTasks, knownTasks, readInUse } from '../../core/state/known-tasks.ts';
import { messageOf } from '../../core/util/errors.ts';
import type { ArtifactsView, ArtifactView } from '../../core/views/schemas.ts';
import type { RunnerDeps } from '../deps.ts';
import { findOnDisk, sizeOf } from '../gc/find.ts';
import { removeArtifact } from '../gc/remove.ts';

/** A page ends after this long, well before its request expires. */
const PAGE_MS = 10_000;

const cursorOf = ({ kind, name }: Artifact): string => `${ARTIFACT_KINDS.indexOf(kind)}${name}`;

async function collectOne(deps: RunnerDeps, artifact: Artifact, dryRun: boolean | undefined): Promise<ArtifactView> {
  const { kind, name, state, task, loses } = artifact;
  const bytes = await sizeOf(deps, artifact);
  let { kept } = artifact;
  if (!kept && !dryRun) kept = await removeArtifact(deps, artifact).then(() => undefined, messageOf);
  const removed = !kept && !dryRun;
  if (removed) deps.core.log.info({ task_id: task?.id, kind, name, commit: artifact.commit }, 'gc removed');
  return {
    kind,
    name,
    commit: artifact.commit,
    task_id: task?.id,
    runner: deps.name,
    state,
    bytes,
    removed,
    kept,
    loses,
  };
}

export function collectGarbage(
  deps: RunnerDeps,
  request: Extract<Instruction, { kind: 'gc' }>,
): Promise<ArtifactsView> {
  const { core, name: runner } = deps;
  const until = core.clock.now() + PAGE_MS;
  return core.locks('gc', async () => {
    // The disk is read first, since a worker's record is older than all that it makes, and outlasts its work on it.
    const found = await findOnDisk(deps);
    const inUse = await readInUse(core, runner);
    const tasks = await knownTasks(core, runner);
    const left = judgeArtifacts(found, tasks, inUse, runner, request)
      .filter((artifact) => cursorOf(artifact) > request.after)
      .sort((a, b) => (cursorOf(a) < cursorOf(b) ? -1 : 1));

    const artifacts: ArtifactView[] = [];
    for (const artifact of left) {
      deps.stopped.throwIfAborted();
      artifacts.push(await collectOne(deps, artifact, request.dryRun));
      if (core.clock.now() >= until) return { artifacts, next: cursorOf(artifact) };
    }
    if (!request.dryRun && found.hasRepository) {
      const removed = new Set(artifacts.flatMap(({ name, removed }) => (removed ? name : [])));
      const branches = found.branches.flatMap(({ name }) => (removed.has(name) ? [] : name));
      await forgetPastTasks(core, runner, tasks, branches);
    }
    return { artifacts };
  });
}
