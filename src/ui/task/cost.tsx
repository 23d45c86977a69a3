import type { VNode } from 'preact';
import { dollars } from '../../core/util/text.ts';
import type { TaskView } from '../../core/views/schemas.ts';
import { costOf, usageLine, visible } from '../../format.ts';
import { Panel } from '../parts/panel.tsx';

export function Cost({ task: { usage, session } }: { task: TaskView }): VNode | null {
  if (!usage) return null;
  return (
    <Panel title="Cost">
      <p>{usage.cost_usd === undefined ? 'No cost is known.' : <strong class="figure">{costOf(usage)}</strong>}</p>
      {usage.children_cost_usd !== undefined && <p>Its children cost {dollars(usage.children_cost_usd)} more.</p>}
      <p class="quiet">{visible([session, usageLine({ ...usage, cost_usd: undefined })].filter(Boolean).join(', '))}</p>
    </Panel>
  );
}
