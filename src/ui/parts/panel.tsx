import type { ComponentChildren, VNode } from 'preact';
import { type Problem, withHint } from '../../core/util/errors.ts';
import { visible } from '../../format.ts';

interface PanelProps {
  title: string;
  kind?: string;
  children: ComponentChildren;
}

export const Panel = ({ title, kind = '', children }: PanelProps): VNode => (
  <section class={`panel ${kind}`} aria-label={title}>
    <h2>{title}</h2>
    {children}
  </section>
);

export const Paths = ({ paths }: { paths?: string[] }): VNode | null =>
  paths?.length ? (
    <ul class="paths">
      {paths.map((path) => (
        <li key={path}>{visible(path)}</li>
      ))}
    </ul>
  ) : null;

export const ProblemNote = ({ problem }: { problem?: Problem }): VNode | null =>
  problem ? (
    <div class="problem" role="alert">
      <p>{visible(withHint(problem))}</p>
      <Paths paths={problem.paths} />
    </div>
  ) : null;
