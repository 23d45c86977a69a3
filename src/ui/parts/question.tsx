import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import type { TaskView } from '../../core/views/schemas.ts';
import { visible } from '../../format.ts';
import { useAction, useLive } from '../live.ts';
import { Link } from '../route.tsx';
import { DraftBox, useDraft } from './draft.tsx';
import { Panel, ProblemNote } from './panel.tsx';
import { SteadyButton } from './steady-button.tsx';
import { Text } from './text.tsx';

function Question({ task }: { task: TaskView }): VNode {
  const { task_id } = task;
  const { id: question_id, kind } = task.question as NonNullable<TaskView['question']>;
  const action = useAction();
  const draft = useDraft(question_id);
  // A list has only the start of a question, and nobody should allow a command that they have seen half of.
  const { data: whole } = useLive(question_id, (client, options) => client.task({ task_id }, options), { once: true });
  const text = whole?.question?.id === question_id ? whole.question.text : undefined;

  const give = (allow?: boolean, always?: true): void =>
    action.run(async (client) => {
      await client.answer({ task_id, question_id, answer: draft.text || undefined, allow, always, wait_s: 0 });
      draft.set('');
    });
  const answer = (): unknown => draft.isBlank || give();
  return (
    <div class="question">
      <p class="quiet">
        {task.tier} {kind === 'question' ? 'asks' : 'wants permission'}, on{' '}
        <Link to={{ task: task_id }}>{visible(task.title ?? task_id)}</Link>
      </p>
      <Text text={text ?? '…'} />
      {text !== undefined && kind === 'question' && (
        <div class="row">
          <DraftBox draft={draft} label="Your answer" rows={1} busy={action.busy} onSend={answer} />
          <SteadyButton kind="main" disabled={draft.isBlank} onPress={answer}>
            Answer
          </SteadyButton>
        </div>
      )}
      {text !== undefined && kind === 'permission' && (
        <div class="row">
          <SteadyButton kind="main" onPress={() => give(true)}>
            Allow
          </SteadyButton>
          <SteadyButton onPress={() => give(true, true)}>Always, in this task</SteadyButton>
          <SteadyButton onPress={() => give(false)}>Deny</SteadyButton>
        </div>
      )}
      <ProblemNote problem={action.problem} />
    </div>
  );
}

/** A new question goes below those that are in view already. */
export function Questions({ tasks }: { tasks: TaskView[] }): VNode | null {
  const arrivals = useRef<(string | undefined)[]>([]);
  const ids = tasks.map(({ question }) => question?.id);
  arrivals.current = [...new Set([...arrivals.current.filter((id) => ids.includes(id)), ...ids.toReversed()])];
  if (tasks.length === 0) return null;
  return (
    <Panel title="Questions" kind="questions">
      {arrivals.current.map((id) => (
        <Question key={id} task={tasks[ids.indexOf(id)] as TaskView} />
      ))}
    </Panel>
  );
}
