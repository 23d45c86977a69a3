import { Fragment, type VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Client } from '../client.ts';
import type { ActivityView, TaskView } from '../core/views/schemas.ts';
import { changesLine, usageLine, visible } from '../format.ts';
import { useAction, useActivity, useWholeTask } from './live.ts';
import { Phase, Problem, Text } from './parts.tsx';

type Entries = ActivityView['entries'];

function joined(entries: Entries): Entries {
  const lines: Entries = [];
  for (const entry of entries) {
    const last = lines.at(-1);
    if (entry.continues && last?.kind === 'text') last.text += entry.text;
    else lines.push({ ...entry });
  }
  return lines;
}

function Activity({ entries }: { entries: Entries }): VNode {
  const log = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) log.current?.scrollTo(0, log.current.scrollHeight);
  }, [entries]);
  return (
    <div
      ref={log}
      class="activity"
      role="log"
      aria-label="Activity"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it.
      tabIndex={0}
      onScroll={({ currentTarget: box }) => {
        isAtEnd.current = box.scrollHeight - box.scrollTop - box.clientHeight < 8;
      }}
    >
      {joined(entries).map(({ at, kind, text, detail }, index) => (
        <p key={index} class={kind}>
          <time>{new Date(at).toTimeString().slice(0, 8)}</time>
          <span>
            <b>{visible(text)}</b> {visible(detail ?? '')}
          </span>
        </p>
      ))}
    </div>
  );
}

function Outcome({ task }: { task: TaskView }): VNode {
  const { result, error, late_reply, warning, changes, verification } = task;
  return (
    <>
      {error && (
        <p class="problem">
          {error.code}: {visible(error.message)}
        </p>
      )}
      {warning && <p class="warning">{visible(warning)}</p>}
      {result !== undefined && (
        <>
          <h3>Result</h3>
          <Text text={result} />
        </>
      )}
      {task.citations?.map(({ path, lines, note, text }) => (
        <Fragment key={`${path}:${lines}`}>
          <h3>{visible(`${path}:${lines} ${note ?? ''}`)}</h3>
          <Text text={text} />
        </Fragment>
      ))}
      {late_reply && (
        <>
          <h3>Late reply</h3>
          <Text text={late_reply.result} />
        </>
      )}
      {changes && changes.files.length > 0 && (
        <>
          <h3>Changes</h3>
          <p>{visible(changesLine(task))}</p>
          <ul class="files">
            {changes.files.map(({ path, added, removed }) => (
              <li key={path}>
                <ins>+{added}</ins> <del>−{removed}</del> {visible(path)}
              </li>
            ))}
            {changes.more_files && <li>and {changes.more_files} more</li>}
          </ul>
        </>
      )}
      {verification && (
        <>
          <h3>
            Verification {verification.passed ? 'passed' : 'failed'}: <code>{verification.command.join(' ')}</code>{' '}
            {verification.ended}
          </h3>
          {verification.output && <Text text={verification.output} />}
        </>
      )}
    </>
  );
}

/** `summary` is the task as the list has it. */
export function Detail({ client, summary }: { client: Client; summary: TaskView }): VNode {
  const { task_id, usage } = summary;
  const entries = useActivity(client, task_id);
  const cancelling = useAction();
  const whole = useWholeTask(client, summary);
  return (
    <>
      <div class="row">
        <Phase task={summary} />
        <strong class="grow">{visible(summary.title ?? '')}</strong>
        {!summary.finished_at && (
          <button type="button" onClick={() => cancelling.run(() => client.cancel({ task_id }))}>
            Cancel
          </button>
        )}
      </div>
      <Problem of={cancelling} />
      <p class="quiet">
        {task_id}, on {summary.session}
        <br />
        {usage && usageLine(usage)}
      </p>
      {summary.delay && <p>Waiting for its model: {visible(summary.delay.message)}</p>}
      <Outcome task={typeof whole === 'object' ? whole : summary} />
      {whole === 'expired' && <p class="quiet">Its result has expired.</p>}
      <h3>Activity</h3>
      <Activity entries={entries} />
    </>
  );
}
