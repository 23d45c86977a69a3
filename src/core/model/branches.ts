import type { ReportedBranch, TaskBranches } from './records/branches.ts';
import type { Changes, Delegation } from './records/delegation.ts';
import type { Task } from './records/task.ts';

const reported = ({ branch, commit, files }: Changes): ReportedBranch => ({
  name: branch,
  commit,
  isEmpty: files.length === 0 || undefined,
});

export function branchesOf(task: Task, delegation: Delegation | undefined): TaskBranches {
  const changes = delegation?.changes ?? task.end?.changes;
  return {
    state: changes?.state,
    movedTo: changes?.moved_to,
    own: changes && reported(changes),
    attempts: (task.attempts ?? []).flatMap((attempt) => (attempt.changes ? reported(attempt.changes) : [])),
  };
}

export const allBranches = ({ own, attempts }: TaskBranches): ReportedBranch[] => (own ? [own, ...attempts] : attempts);

const OF_A_WORKER = /^(?:refs\/bridged\/|bridged[/-])([\w-]+-[\da-f]{8})(?:-late)?$/;

/** What all of one worker's branches have in common: its tier and the start of its id. Any other branch has none. */
export const stemOf = (branch: string): string | undefined => OF_A_WORKER.exec(branch)?.[1];
