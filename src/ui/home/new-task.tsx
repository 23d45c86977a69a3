import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { useAction } from '../live.ts';
import { type Overview, startableTiers } from '../overview.ts';
import { DraftBox, useDraft } from '../parts/draft.tsx';
import { ProblemNote } from '../parts/panel.tsx';
import { Select } from '../parts/select.tsx';
import { goUnlessLeft } from '../route.tsx';
import { sendOnce } from '../send-once.ts';

export function NewTask({ overview }: { overview: Overview }): VNode {
  const action = useAction();
  const [message, files, chosen] = [useDraft('task'), useDraft('files'), useDraft('target')];
  const tiers = startableTiers(overview);
  const standing = overview.sessions.filter(({ delegated }) => !delegated);
  const options: [string, string][] = [
    ...tiers.map(({ name }): [string, string] => [`tier ${name}`, `a fresh ${name}`]),
    ...standing.map(({ session }): [string, string] => [`session ${session}`, session]),
  ];
  const offered = (value: string): string | undefined => options.find(([one]) => one === value)?.[0];
  // A choice whose worker has gone stays while there is a draft, so that the task never goes to another one unasked.
  const hasGone = chosen.text !== '' && !offered(chosen.text);
  useEffect(() => {
    if (hasGone && message.isBlank) chosen.set('');
  }, [hasGone, message.isBlank]);
  if (hasGone && !message.isBlank) options.push([chosen.text, `${chosen.text} (gone)`]);
  const target = offered(chosen.text) ?? offered(`tier ${overview.default_tier}`) ?? options[0]?.[0];
  if (!target)
    return (
      <p class="quiet">
        There is no tier to send to. Run <code>bridged init</code>.
      </p>
    );

  const [isTier, name] = [target.startsWith('tier '), target.slice(target.indexOf(' ') + 1)];
  const needsFiles = isTier && tiers.find((tier) => tier.name === name)?.requires_context;
  const isReady = !message.isBlank && !(needsFiles && files.isBlank);
  const context = files.text.split('\n').flatMap((line) => (line.trim() ? { path: line.trim() } : []));
  function send(): void {
    if (!isReady) return;
    action.run(async (client) => {
      const from = location.href;
      const { task_id } = await (isTier
        ? sendOnce(client.delegate, { target: name, task: message.text, context })
        : sendOnce(client.send, { session: name, message: message.text }));
      for (const draft of [message, files]) draft.set('');
      goUnlessLeft(from, { task: task_id });
    });
  }
  const box = { busy: action.busy, onSend: send };
  return (
    <div class="form">
      <DraftBox draft={message} label="The task" placeholder="Say all that the worker needs." rows={4} {...box} />
      {isTier && (
        <DraftBox
          draft={files}
          label="Files to read first"
          placeholder={`Files to read first, one a line, such as src/a.js:10-40${needsFiles ? '' : ' (optional)'}`}
          rows={2}
          {...box}
        />
      )}
      {needsFiles && files.isBlank && <p class="quiet">This tier needs at least one file.</p>}
      <div class="row">
        <Select label="To" value={target} options={options} onChange={chosen.set} />
        <button type="button" class="main" disabled={!isReady} onClick={send}>
          {action.busy ? 'Sending…' : 'Send'}
        </button>
      </div>
      <ProblemNote problem={action.problem} />
    </div>
  );
}
