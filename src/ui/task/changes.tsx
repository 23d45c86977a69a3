import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { TaskView } from '../../core/views/schemas.ts';
import { changesLine, changesState, visible } from '../../format.ts';
import { useAction } from '../live.ts';
import { Panel, Paths, ProblemNote } from '../parts/panel.tsx';
import { SteadyButton } from '../parts/steady-button.tsx';
import { Link } from '../route.tsx';
import { Diff } from './diff.tsx';

function Buttons({ task }: { task: TaskView }): VNode {
  const { task_id, parent_id } = task;
  const action = useAction();
  const [isDiscarding, setDiscarding] = useState(false);
  const force = task.status !== 'done';
  const isApplied = task.changes?.state === 'applied';
  return (
    <>
      {isApplied ? (
        <div class="row" key="applied">
          <SteadyButton onPress={() => action.run((client) => client.undo({ task_id }))}>Undo</SteadyButton>
        </div>
      ) : isDiscarding ? (
        <div class="row" key="discarding">
          Delete the branch with these changes?
          <SteadyButton kind="danger" onPress={() => action.run((client) => client.discard({ task_id }))}>
            Yes, discard
          </SteadyButton>
          <button type="button" onClick={() => setDiscarding(false)}>
            Keep
          </button>
        </div>
      ) : (
        <div class="row" key="pending">
          {!parent_id && (
            <SteadyButton kind="main" onPress={() => action.run((client) => client.apply({ task_id, force }))}>
              {force ? 'Apply anyway' : 'Apply'}
            </SteadyButton>
          )}
          <button type="button" onClick={() => setDiscarding(true)}>
            Discard
          </button>
        </div>
      )}
      {action.busy && <p class="quiet">Working…</p>}
      <ProblemNote problem={action.problem} />
    </>
  );
}

export function Changes({ task }: { task: TaskView }): VNode | null {
  const { changes } = task;
  if (!changes?.files.length) return null;
  const state = changesState(task);
  // bridged keeps no diff of a standing worker's task.
  const hasDiff = state !== undefined && state !== 'discarded';
  const names = changes.files.map(({ path, added, removed }) => `+${added} −${removed} ${path}`);
  return (
    <Panel title="Changes">
      <p>
        {state === 'moved' ? (
          <Link to={{ task: changes.moved_to }}>{changesLine(task)}</Link>
        ) : (
          visible(changesLine(task))
        )}
      </p>
      {hasDiff && state !== 'moved' && <Buttons task={task} />}
      {hasDiff ? (
        <Diff task={task} />
      ) : (
        <Paths paths={changes.more_files ? [...names, `and ${changes.more_files} more`] : names} />
      )}
    </Panel>
  );
}
