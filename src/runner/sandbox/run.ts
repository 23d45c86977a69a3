import type { Run, Worker } from '../../core/model/records/worker.ts';
import { withWorker } from '../../core/model/worker.ts';
import type { Agent } from '../../core/ports/agent.ts';
import type { Core } from '../../core/ports/core.ts';
import type { Handle } from '../../core/ports/host.ts';
import { changeWorker } from '../../core/state/registry.ts';
import { readerOf } from '../../core/state/transaction.ts';
import { dirOf, type RunnerDeps } from '../deps.ts';
import { gateFolderOf, inSandbox } from './agent.ts';
import { type Site, worktreeOwner } from './box.ts';
import { networkEnvOf, noteRefusals } from './gates.ts';

/** Where a sandboxed worker works. Its worktree is marked first, since that may be the one of a parent with no sandbox. */
export async function sandboxedSite(core: Core, worker: Worker): Promise<Site> {
  const owner = await worktreeOwner(readerOf(core), worker);
  if (!owner?.worktree) return worker;
  if (!owner.worktree.sandboxed)
    await changeWorker(core, owner.name, (pair) => {
      const { worktree } = pair.worker;
      return worktree ? withWorker(pair, { worktree: { ...worktree, sandboxed: true } }) : pair;
    });
  return { ...worker, worktree: { ...owner.worktree, sandboxed: true } };
}

/** Has a host start or adopt a run. If that has a sandbox, its gate is open for as long as the handle lasts. */
export async function connectRun<Connected extends Handle | undefined>(
  deps: RunnerDeps,
  worker: Worker,
  run: Run,
  agent: Agent,
  connect: (agent: Agent) => Promise<Connected>,
): Promise<Connected> {
  if (!run.sandbox) return connect(agent);
  const site = await sandboxedSite(deps.core, worker);
  const close = await deps.sandbox.open({
    folder: gateFolderOf(dirOf(deps, worker)),
    hosts: run.sandbox.hosts,
    services: [deps.localUrl, ...(run.proxy ? [run.proxy.url] : [])],
    env: networkEnvOf(deps, worker.tier),
    onRefused: noteRefusals(deps.core, worker),
  });
  const handle = await connect(inSandbox(deps, agent, site)).catch((error) =>
    close().then(() => Promise.reject(error)),
  );
  if (!handle) await close();
  return handle && { ...handle, detach: () => handle.detach().finally(close) };
}
