import type { VNode } from 'preact';
import type { TaskView } from '../../core/views/schemas.ts';
import { visible } from '../../format.ts';

export const Phase = ({ task }: { task: TaskView }): VNode => <span class={`badge ${task.outcome}`}>{task.phase}</span>;

export const timeOf = (iso: string): string =>
  new Date(iso).toLocaleString(undefined, { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit' });

export const Delay = ({ task: { delay } }: { task: TaskView }): VNode | null =>
  delay ? (
    <span class="warning line">
      Waiting for its model since {new Date(delay.since).toLocaleTimeString()}: {visible(delay.message)}
    </span>
  ) : null;
