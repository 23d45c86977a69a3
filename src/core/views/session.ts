import type { Worker } from '../model/records/worker.ts';
import { isAttached, stateOf } from '../model/worker.ts';
import type { SessionView } from './schemas.ts';
import { iso } from './task.ts';

export function sessionView(worker: Worker): SessionView {
  const { run } = worker;
  return {
    session: worker.name,
    tier: worker.tier,
    host: worker.host,
    agent: worker.agent,
    runner: worker.runner,
    delegated: worker.job && true,
    ...run?.provider,
    state: stateOf(worker),
    reason: worker.held
      ? `It is waiting for ${worker.job?.after?.length ? 'the tasks before it' : 'a slot'}.`
      : run
        ? run.obstacle
        : worker.lost?.problem.message,
    queued: worker.queue.length,
    current_task: worker.current,
    guarded: !isAttached(worker),
    cwd: isAttached(worker) ? undefined : worker.cwd,
    branch: worker.worktree?.branch,
    session_id: worker.conversation?.id,
    pane_id: run?.place?.paneId,
    tab_id: run?.place?.tabId,
    pid: run?.place?.process?.pid,
    created_at: iso(worker.createdAt),
  };
}
