import type { VNode } from 'preact';
import type { TaskView } from '../../core/views/schemas.ts';
import { asTree, changesState, costOf, elapsed, visible } from '../../format.ts';
import { useNow } from '../live.ts';
import { Link } from '../route.tsx';
import { ArrowList } from './arrow-list.tsx';
import { Delay, Phase, timeOf } from './task-status.tsx';

function Row({ task, now }: { task: TaskView; now: number }): VNode {
  const changes = changesState(task);
  const when = task.finished_at ? timeOf(task.created_at) : elapsed(task, now);
  return (
    <Link to={{ task: task.task_id }}>
      <Phase task={task} />
      <span class="title">{visible(task.title ?? task.task_id)}</span>
      {changes && <span class={`badge ${changes}`}>{changes}</span>}
      <span class="quiet facts">{[task.tier, costOf(task.usage ?? {}), when].filter(Boolean).join(' · ')}</span>
      <Delay task={task} />
    </Link>
  );
}

export function TaskList({ tasks, empty }: { tasks: TaskView[]; empty?: string }): VNode {
  const now = useNow();
  if (tasks.length === 0) return <p class="quiet">{empty}</p>;
  return (
    <ArrowList kind="tasks">
      {asTree(tasks).map(({ task, depth }) => (
        <li key={task.task_id} class={`depth-${Math.min(depth, 3)}`}>
          <Row task={task} now={now} />
        </li>
      ))}
    </ArrowList>
  );
}
