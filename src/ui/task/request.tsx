import { Fragment, type VNode } from 'preact';
import type { PastTaskView } from '../../core/views/schemas.ts';
import { Panel } from '../parts/panel.tsx';
import { Text } from '../parts/text.tsx';

const verdictOf = (allow: boolean | undefined): string =>
  allow === undefined ? 'Answer' : allow ? 'Allowed' : 'Denied';

/** The message opens with the files that were given as context. */
export function Request({ task }: { task: PastTaskView }): VNode {
  const { message, title, added_messages = [], steering, questions } = task;
  const answered = questions.filter(({ answer, allow }) => (answer ?? allow) !== undefined);
  return (
    <Panel title="Request">
      <Text text={message ?? title ?? ''} />
      {added_messages.map((text, at) => (
        <Fragment key={at}>
          <h3>Added later{at >= (steering?.seen ?? 0) && ', and not seen by the worker'}</h3>
          <Text text={text} />
        </Fragment>
      ))}
      {answered.map(({ id, kind, text, answer, allow }) => (
        <Fragment key={id}>
          <h3>{kind === 'question' ? 'The worker asked' : 'The worker wanted permission'}</h3>
          <Text text={text} />
          <p class="answer">{verdictOf(allow)}</p>
          {answer && <Text text={answer} />}
        </Fragment>
      ))}
    </Panel>
  );
}
