import type { VNode } from 'preact';
import type { Client } from '../../client.ts';
import type { SessionView, TaskView } from '../../core/views/schemas.ts';
import { providerLine, visible } from '../../format.ts';
import { useLive } from '../live.ts';
import { askingTasks, type Overview } from '../overview.ts';
import { Panel, ProblemNote } from '../parts/panel.tsx';
import { Questions } from '../parts/question.tsx';
import { TaskList } from '../parts/task-list.tsx';
import { Link } from '../route.tsx';
import { NewTask } from './new-task.tsx';

const FINISHED_SHOWN = 15;

const Worker = ({ worker }: { worker: SessionView }): VNode => (
  <li>
    <span class={`badge ${worker.state}`}>{worker.state}</span> {worker.session}
    <span class="quiet line">
      {[worker.tier, worker.guarded ? providerLine(worker) : 'unguarded', worker.queued && `${worker.queued} queued`]
        .filter(Boolean)
        .join(' · ')}
    </span>
    {worker.reason && <span class="warning line">{visible(worker.reason)}</span>}
  </li>
);

async function readFinished(client: Client, options: { signal: AbortSignal }): Promise<TaskView[]> {
  const statuses = ['done', 'error', 'cancelled'] as const;
  const pages = await Promise.all(statuses.map((status) => client.history({ status, limit: FINISHED_SHOWN }, options)));
  return pages
    .flatMap(({ tasks }) => tasks)
    .sort((a, b) => String(b.finished_at).localeCompare(String(a.finished_at)))
    .slice(0, FINISHED_SHOWN);
}

function Finished(): VNode {
  const { data: tasks, problem } = useLive('finished', readFinished, { onlyInView: true });
  return (
    <Panel title="Finished">
      <ProblemNote problem={problem} />
      {tasks && <TaskList tasks={tasks} empty="No task has ended yet." />}
      <Link to={{ view: 'history' }}>Search all tasks</Link>
    </Panel>
  );
}

export function HomePage({ overview }: { overview: Overview }): VNode {
  const { open, pending, sessions } = overview;
  return (
    <>
      <Questions tasks={askingTasks(overview)} />
      <div class="columns">
        <div class="stack">
          {pending.tasks.length > 0 && (
            <Panel title="Pending changes">
              <TaskList tasks={pending.tasks} />
              {pending.next && <Link to={{ view: 'history', changes: 'pending' }}>All pending changes</Link>}
            </Panel>
          )}
          <Panel title="Running">
            <TaskList tasks={open} empty="Nothing is running." />
          </Panel>
          <Finished />
        </div>
        <div class="stack">
          <Panel title="New task">
            <NewTask overview={overview} />
          </Panel>
          <Panel title="Workers">
            {sessions.length === 0 && <p class="quiet">No workers are running.</p>}
            <ul class="spaced">
              {sessions.map((worker) => (
                <Worker key={worker.session} worker={worker} />
              ))}
            </ul>
          </Panel>
        </div>
      </div>
    </>
  );
}
