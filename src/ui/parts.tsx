import type { ComponentChildren, VNode } from 'preact';
import type { TaskView } from '../core/views/schemas.ts';
import { visible } from '../format.ts';
import type { Action } from './live.ts';

export const Panel = ({
  title,
  kind = '',
  children,
}: {
  title: string;
  kind?: string;
  children: ComponentChildren;
}): VNode => (
  <section class={`panel ${kind}`} aria-label={title}>
    <h2>{title}</h2>
    {children}
  </section>
);

export const Phase = ({ task }: { task: TaskView }): VNode => <span class={`badge ${task.outcome}`}>{task.phase}</span>;

export const Text = ({ text }: { text: string }): VNode => <pre>{visible(text)}</pre>;

export const Problem = ({ of }: { of: Action }): VNode | null =>
  of.problem ? (
    <p class="problem" role="alert">
      {of.problem}
    </p>
  ) : null;

/** On a narrow screen each row becomes a card, and each cell shows its column's name. */
export function Table({
  columns,
  rows,
  empty,
}: {
  columns: string[];
  rows: ComponentChildren[][];
  empty: string;
}): VNode {
  if (rows.length === 0) return <p class="quiet">{empty}</p>;
  return (
    <table>
      <thead>
        <tr>
          {columns.map((name) => (
            <th key={name}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={row[0]}>
            {columns.map((name, at) => (
              <td key={name} data-label={name}>
                {row[at] || undefined}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function submitOnControlEnter(event: KeyboardEvent): void {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey))
    (event.currentTarget as HTMLTextAreaElement).form?.requestSubmit();
}
