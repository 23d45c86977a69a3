import type { VNode } from 'preact';
import type { TaskView } from '../../core/views/schemas.ts';
import { visible } from '../../format.ts';
import { Panel, Paths } from '../parts/panel.tsx';
import { Text } from '../parts/text.tsx';

const Titled = ({ title, text }: { title: string; text: string | undefined }): VNode | null =>
  text === undefined ? null : (
    <>
      <h3>{visible(title)}</h3>
      <Text text={text} />
    </>
  );

const asJson = (data: object | undefined): string | undefined => data && JSON.stringify(data, null, 2);

export function Result({ task }: { task: TaskView }): VNode | null {
  const { result, data, error, citations, late_reply } = task;
  if (result === undefined && !error && !late_reply) return null;
  return (
    <Panel title="Result">
      {error && (
        <div class="problem">
          <p>
            {error.code}: {visible(error.message)}
          </p>
          <Paths paths={error.paths} />
        </div>
      )}
      {result !== undefined && <Text text={result} />}
      <Titled title="The worker's last words" text={error?.last_message} />
      <Titled title="Data" text={asJson(data)} />
      {citations?.map(({ path, lines, note, text }, at) => (
        <Titled key={at} title={`${path}:${lines}${note ? ` · ${note}` : ''}`} text={text} />
      ))}
      <Titled title="Late reply" text={late_reply?.result} />
      <Titled title="The late reply's data" text={asJson(late_reply?.data)} />
    </Panel>
  );
}
