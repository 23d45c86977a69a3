import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Client } from '../../client.ts';
import type { PastTaskView, TaskView } from '../../core/views/schemas.ts';
import { useAction } from '../live.ts';
import { type Overview, startableTiers } from '../overview.ts';
import { DraftBox, useDraft } from '../parts/draft.tsx';
import { Panel, ProblemNote } from '../parts/panel.tsx';
import { Select } from '../parts/select.tsx';
import { SteadyButton } from '../parts/steady-button.tsx';
import { goUnlessLeft } from '../route.tsx';
import { awaitsAnswer, sendOnce } from '../send-once.ts';

/** Steers a task that is open, and follows up one that has ended. One draft serves both, since a task can end mid-word. */
export function MessageForm({ task, overview }: { task: PastTaskView; overview: Overview }): VNode | null {
  const { task_id, session, finished_at, delegated } = task;
  const [action, draft] = [useAction(), useDraft(task_id)];
  const tiers = startableTiers(overview).map(({ name }) => name);
  const [chosen, setChosen] = useState<string>();
  const target = chosen ?? (tiers.includes(task.tier) ? task.tier : (tiers[0] ?? task.tier));
  const hasWorker = overview.sessions.some((worker) => worker.session === session);
  const canFollowUp = delegated ? !task.parent_id : hasWorker;
  if (finished_at && !canFollowUp && draft.isBlank) return null;

  function deliver(client: Client): Promise<TaskView> {
    const steering = { task_id, message: draft.text };
    // A message whose answer was lost may have been added, and must not come again as a follow-up.
    if (!finished_at || awaitsAnswer(steering)) return sendOnce(client.steer, steering);
    if (delegated) return sendOnce(client.delegate, { target, task: draft.text, continue: task_id, cwd: task.cwd });
    return sendOnce(client.send, { session, message: draft.text });
  }
  function send(): void {
    if (draft.isBlank) return;
    action.run(async (client) => {
      const from = location.href;
      const made = await deliver(client);
      draft.set('');
      if (made.task_id !== task_id) goUnlessLeft(from, { task: made.task_id });
    });
  }
  const [title, label, placeholder] = finished_at
    ? ['Follow up', 'The follow-up', 'What should the worker do next?']
    : ['Steer', 'A message for the worker', 'The worker sees this after its next tool call.'];
  return (
    <Panel title={title}>
      <div class="form">
        <DraftBox draft={draft} label={label} placeholder={placeholder} busy={action.busy} onSend={send} />
        <div class="row">
          {finished_at && delegated && (
            <Select label="To" value={target} options={tiers.map((name) => [name, name])} onChange={setChosen} />
          )}
          <SteadyButton key={title} kind="main" disabled={draft.isBlank} onPress={send}>
            {action.busy ? 'Sending…' : title}
          </SteadyButton>
        </div>
        <ProblemNote problem={action.problem} />
      </div>
    </Panel>
  );
}
