import type { VNode } from 'preact';
import type { PastTaskView } from '../../core/views/schemas.ts';
import { usageLine, visible } from '../../format.ts';
import { Panel } from '../parts/panel.tsx';
import { TaskList } from '../parts/task-list.tsx';
import { Link } from '../route.tsx';

export function Attempts({ task: { attempts } }: { task: PastTaskView }): VNode | null {
  if (!attempts) return null;
  return (
    <Panel title="Earlier attempts">
      <ul class="spaced">
        {attempts.map(({ tier, error, usage, changes, warning }) => (
          <li key={tier}>
            <strong>{tier}</strong> <span class="badge failed">{error.code}</span>{' '}
            {usage && <span class="quiet">{visible(usageLine(usage))}</span>}
            <span class="line">{visible(error.message)}</span>
            {warning && <span class="warning line">{visible(warning)}</span>}
            {changes && <span class="quiet line">Its changes are on {changes.branch}.</span>}
          </li>
        ))}
      </ul>
    </Panel>
  );
}

export function Related({ task }: { task: PastTaskView }): VNode {
  const { parent_id, continues, after = [], children, follow_ups } = task;
  const earlier = [
    ['Delegated by', parent_id],
    ['Follows up', continues],
    ...after.map((id) => ['Runs after', id]),
  ].filter(([, id]) => id);
  return (
    <>
      {earlier.length > 0 && (
        <Panel title="Earlier tasks">
          {earlier.map(([relation, id]) => (
            <p key={`${relation} ${id}`}>
              {relation} <Link to={{ task: id }}>{id?.slice(0, 8)}</Link>
            </p>
          ))}
        </Panel>
      )}
      {children && (
        <Panel title="Children">
          <TaskList tasks={children} />
        </Panel>
      )}
      {follow_ups && (
        <Panel title="Follow-ups">
          <TaskList tasks={follow_ups} />
        </Panel>
      )}
    </>
  );
}
