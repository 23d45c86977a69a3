import type { VNode } from 'preact';
import type { PastTaskView } from '../../core/views/schemas.ts';
import { elapsed, visible } from '../../format.ts';
import { useAction, useLive, useNow } from '../live.ts';
import { askingTasks, type Overview } from '../overview.ts';
import { Panel, ProblemNote } from '../parts/panel.tsx';
import { Questions } from '../parts/question.tsx';
import { SteadyButton } from '../parts/steady-button.tsx';
import { Delay, Phase, timeOf } from '../parts/task-status.tsx';
import { Activity } from './activity.tsx';
import { Changes } from './changes.tsx';
import { Checks } from './checks.tsx';
import { Cost } from './cost.tsx';
import { MessageForm } from './message-form.tsx';
import { Attempts, Related } from './related.tsx';
import { Request } from './request.tsx';
import { Result } from './result.tsx';

function Heading({ task, overview }: { task: PastTaskView; overview: Overview }): VNode {
  const { task_id } = task;
  const [cancelling, now] = [useAction(), useNow()];
  const worker = task.finished_at ? undefined : overview.sessions.find(({ session }) => session === task.session);
  return (
    <section class="heading" aria-label="Task">
      <div class="row">
        <h2>{visible(task.title ?? task_id)}</h2>
        {!task.finished_at && (
          <SteadyButton kind="danger" onPress={() => cancelling.run((client) => client.cancel({ task_id }))}>
            Cancel
          </SteadyButton>
        )}
      </div>
      <p class="quiet">
        <Phase task={task} /> {[task.tier, timeOf(task.created_at), elapsed(task, now), task_id].join(' · ')}
      </p>
      <Delay task={task} />
      {worker?.reason && <p class="warning">{visible(worker.reason)}</p>}
      {task.warning && <p class="warning">{visible(task.warning)}</p>}
      <ProblemNote problem={cancelling.problem} />
    </section>
  );
}

export function TaskPage({ id, overview }: { id: string; overview: Overview }): VNode {
  const { data: task, problem } = useLive(id, (client, options) => client.pastTask({ task_id: id }, options), {
    onlyInView: true,
  });
  if (!task) return <ProblemNote problem={problem} />;
  return (
    <>
      <ProblemNote problem={problem} />
      <Heading task={task} overview={overview} />
      <Questions tasks={askingTasks(overview).filter(({ question }) => question?.id === task.question?.id)} />
      <div class="columns">
        <div class="stack">
          <Request task={task} />
          <Result task={task} />
          <Checks task={task} />
          <Changes task={task} />
        </div>
        <div class="stack">
          <MessageForm task={task} overview={overview} />
          <Cost task={task} />
          <Attempts task={task} />
          <Related task={task} />
          <Panel title="Activity">
            <Activity task={task} />
          </Panel>
        </div>
      </div>
    </>
  );
}
