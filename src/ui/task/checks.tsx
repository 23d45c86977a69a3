import { Fragment, type VNode } from 'preact';
import type { PastTaskView } from '../../core/views/schemas.ts';
import { visible } from '../../format.ts';
import { Panel } from '../parts/panel.tsx';
import { Text } from '../parts/text.tsx';

export function Checks({ task: { checks, attempts } }: { task: PastTaskView }): VNode | null {
  if (!checks) return null;
  return (
    <Panel title="Checks">
      {checks.map(({ passed, command, ended, output, tier, revisions, base_passed }, at) => (
        <Fragment key={at}>
          <p>
            <span class={`badge ${passed ? 'replied' : 'failed'}`}>{passed ? 'passed' : 'failed'}</span>{' '}
            <code>{visible(command.join(' '))}</code> {visible(ended)}
            <span class="quiet">
              {attempts && ` · ${tier}`}
              {revisions > 0 && ` · revision ${revisions}`}
              {base_passed !== undefined && ` · ${base_passed ? 'passes' : 'also fails'} without the changes`}
            </span>
          </p>
          {output && <Text text={output} />}
        </Fragment>
      ))}
    </Panel>
  );
}
