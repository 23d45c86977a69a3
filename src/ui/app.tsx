import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Client } from '../client.ts';
import type { SessionView, TaskView } from '../core/views/schemas.ts';
import { asTree, dayLine, elapsed, providerLine, USAGE_COLUMNS, usageRow, visible } from '../format.ts';
import { Detail } from './detail.tsx';
import { NewTask, Question } from './forms.tsx';
import { type Overview, useNow, useOverview } from './live.ts';
import { Panel, Phase, Table } from './parts.tsx';

export const SignedOut = (): VNode => (
  <main class="alone">
    <Panel title="bridged">
      <p>
        Run <code>bridged ui</code> in your project to get a new link. Each one opens this page once.
      </p>
    </Panel>
  </main>
);

function Tasks({ tasks, shown, onChoose }: { tasks: TaskView[]; shown?: TaskView; onChoose(id: string): void }): VNode {
  const now = useNow();
  if (tasks.length === 0) return <p class="quiet">No tasks yet.</p>;
  return (
    <ul class="tasks">
      {asTree(tasks).map(({ task, depth }) => (
        <li key={task.task_id} class={`depth-${Math.min(depth, 3)}`}>
          <button type="button" aria-current={task === shown} onClick={() => onChoose(task.task_id)}>
            <Phase task={task} />
            <span class="grow">{visible(task.title ?? task.task_id)}</span>
            <span class="quiet">
              {task.tier} · {elapsed(task, now)}
            </span>
          </button>
        </li>
      ))}
    </ul>
  );
}

const workerRow = (worker: SessionView): (string | VNode)[] => [
  worker.session,
  worker.tier,
  worker.guarded ? providerLine(worker) : 'unguarded',
  <span key="state">
    <span class={`badge ${worker.state}`}>{worker.state}</span> {worker.queued > 0 && `${worker.queued} queued `}
    {visible(worker.reason ?? '')}
  </span>,
];

/** A child's permission also shows on every task above it, and is listed only where it was asked. */
const asking = (tasks: TaskView[]): TaskView[] => tasks.filter(({ question }) => question && !question.task_id);

function Board({ client, overview }: { client: Client; overview: Overview }): VNode {
  const { tasks, sessions, usage, today } = overview;
  const [chosen, setChosen] = useState<string>();
  const shown = tasks.find(({ task_id }) => task_id === chosen) ?? asTree(tasks)[0]?.task;
  const questions = asking(tasks);
  useEffect(() => {
    document.title = questions.length ? `(${questions.length}) bridged` : 'bridged';
  }, [questions.length]);
  return (
    <main>
      {questions.length > 0 && (
        <Panel title="Questions" kind="questions">
          {questions.map((task) => (
            <Question key={task.question?.id} client={client} task={task} />
          ))}
        </Panel>
      )}
      <div class="column">
        <Panel title="Tasks">
          <Tasks tasks={tasks} shown={shown} onChoose={setChosen} />
        </Panel>
        <Panel title="New task">
          <NewTask client={client} overview={overview} onMade={setChosen} />
        </Panel>
        <Panel title="Workers">
          <Table
            columns={['Worker', 'Tier', 'Provider', 'State']}
            rows={sessions.map(workerRow)}
            empty="No workers are running."
          />
        </Panel>
      </div>
      {shown && (
        <Panel title="Task" kind="detail">
          <Detail key={shown.task_id} client={client} summary={shown} />
        </Panel>
      )}
      <Panel title="Usage" kind="usage">
        <Table columns={USAGE_COLUMNS} rows={usage.map(usageRow)} empty="Nothing has been used yet." />
        {today.map((day) => (
          <p class="quiet" key={day.tier}>
            {dayLine(day)}
          </p>
        ))}
      </Panel>
    </main>
  );
}

export function App({ client }: { client: Client }): VNode {
  const { overview, link } = useOverview(client);
  if (link === 'signed out') return <SignedOut />;
  return (
    <>
      <header>
        <h1>bridged</h1>
        <span class={`badge ${link}`} role="status">
          {link}
        </span>
      </header>
      {overview && <Board client={client} overview={overview} />}
    </>
  );
}
