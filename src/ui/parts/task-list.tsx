import type { VNode } from 'preact';
import type { TaskView } from '../../core/views/schemas.ts';
import { asTree, changesState, costOf, elapsed, visible } from '../../format.ts';
import { useNow } from '../live.ts';
import { Link } from '../route.tsx';
import { ArrowList } from './arrow-list.tsx';

export const Phase = ({ task }: { task: TaskView }): VNode => <span class={`badge ${task.outcome}`}>{task.phase}</span>;

export const timeOf = (iso: string): string =>
  new Date(iso).toLocaleString(undefined, { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit' });

export const Delay = ({ task: { delay } }: { task: TaskView }): VNode | null =>
  delay ? (
    <span class="warning line">
      Waiting for its model since {new Date(delay.since).toLocaleTimeString()}: {visible(delay.message)}
    </span>
  ) : null;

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
