import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Client } from '../client.ts';
import type { TaskView } from '../core/views/schemas.ts';
import { visible } from '../format.ts';
import { type Overview, useAction } from './live.ts';
import { Problem, submitOnControlEnter, Text } from './parts.tsx';

export function Question({ client, task }: { client: Client; task: TaskView }): VNode {
  const { task_id } = task;
  const { id: question_id, kind } = task.question as NonNullable<TaskView['question']>;
  const action = useAction();
  const [text, setText] = useState<string>();
  const [answer, setAnswer] = useState('');
  // A list has only the start of a question, and nobody should allow a command that they have seen half of.
  useEffect(() => {
    if (text === undefined)
      client.task({ task_id }).then(
        ({ question }) => question?.id === question_id && setText(question.text),
        () => {},
      );
  }, [task]);
  const give = (allow?: boolean, always?: true): void =>
    action.run(() => client.answer({ task_id, question_id, answer: answer || undefined, allow, always, wait_s: 0 }));
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        give();
      }}
    >
      <p class="quiet">
        {task.tier} {kind === 'question' ? 'asks' : 'wants permission'}, on “{visible(task.title ?? task_id)}”
      </p>
      <Text text={text ?? '…'} />
      {kind === 'question' ? (
        <div class="row">
          <textarea
            aria-label="Your answer"
            rows={1}
            required
            value={answer}
            onInput={(event) => setAnswer(event.currentTarget.value)}
            onKeyDown={submitOnControlEnter}
          />
          <button type="submit" class="main">
            Answer
          </button>
        </div>
      ) : (
        <div class="row">
          <button type="button" class="main" disabled={text === undefined} onClick={() => give(true)}>
            Allow
          </button>
          <button type="button" disabled={text === undefined} onClick={() => give(true, true)}>
            Always, in this task
          </button>
          <button type="button" onClick={() => give(false)}>
            Deny
          </button>
        </div>
      )}
      <Problem of={action} />
    </form>
  );
}

export function NewTask({
  client,
  overview,
  onMade,
}: {
  client: Client;
  overview: Overview;
  onMade(id: string): void;
}): VNode {
  const action = useAction();
  const [message, setMessage] = useState('');
  const [chosen, setChosen] = useState<string>();
  const targets = [
    ...overview.tiers
      .filter(({ host }) => host !== 'attached')
      .map(({ name }) => ({ value: `tier ${name}`, label: `a fresh ${name}` })),
    ...overview.sessions
      .filter(({ delegated }) => !delegated)
      .map(({ session }) => ({ value: `session ${session}`, label: session })),
  ];
  const target = chosen ?? targets[0]?.value;
  if (!target)
    return (
      <p class="quiet">
        There is no tier to send to. Run <code>bridged init</code>.
      </p>
    );
  const send = async (): Promise<void> => {
    const name = target.slice(target.indexOf(' ') + 1);
    const task = await (target.startsWith('tier')
      ? client.delegate({ target: name, task: message, wait_s: 0 })
      : client.send({ session: name, message, wait_s: 0 }));
    setMessage('');
    onMade(task.task_id);
  };
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        action.run(send);
      }}
    >
      <textarea
        aria-label="The task"
        placeholder="Say all that the worker needs."
        rows={2}
        required
        value={message}
        onInput={(event) => setMessage(event.currentTarget.value)}
        onKeyDown={submitOnControlEnter}
      />
      <div class="row">
        <label>
          To{' '}
          <select value={target} onChange={(event) => setChosen(event.currentTarget.value)}>
            {targets.map(({ value, label }) => (
              <option key={value} value={value}>
                {label}
              </option>
            ))}
          </select>
        </label>
        <button type="submit" class="main">
          Send
        </button>
      </div>
      <Problem of={action} />
    </form>
  );
}
