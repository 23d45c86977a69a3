import type { VNode } from 'preact';
import { useContext, useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { inOrder } from '../../core/views/activity.ts';
import type { ActivityView, TaskView } from '../../core/views/schemas.ts';
import { visible } from '../../format.ts';
import { pause } from '../connection.ts';
import { Daemon } from '../live.ts';

const BUSY_MS = 400;
const QUIET_MS = 3000;
const ENTRIES_SHOWN = 1000;

type Entries = ActivityView['entries'];

function useEntries(task_id: string): Entries {
  const { client } = useContext(Daemon);
  const [entries, setEntries] = useState<Entries>([]);
  useEffect(() => {
    const over = new AbortController();
    async function follow(): Promise<void> {
      for (let after = 0; !over.signal.aborted; ) {
        const page = await client.activity({ task_id, after }, over).catch(() => undefined);
        if (page?.entries.length) setEntries((old) => inOrder([...old, ...page.entries]).slice(-ENTRIES_SHOWN));
        after = page?.next ?? after;
        // The worker of a task that has ended may still send output.
        await pause(document.hidden || !page || page.task.finished_at ? QUIET_MS : BUSY_MS);
      }
    }
    void follow();
    return () => over.abort();
  }, [client, task_id]);
  return entries;
}

function joined(entries: Entries): Entries {
  const lines: Entries = [];
  for (const entry of entries) {
    const last = lines.at(-1);
    if (entry.continues && last?.kind === 'text') last.text += entry.text;
    else lines.push({ ...entry });
  }
  return lines;
}

export function Activity({ task }: { task: TaskView }): VNode {
  const entries = useEntries(task.task_id);
  const log = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) log.current?.scrollTo(0, log.current.scrollHeight);
  }, [entries]);
  const lines = useMemo(
    () =>
      joined(entries).map(({ at, kind, text, detail }, index) => (
        <p key={index} class={kind}>
          <time>{new Date(at).toTimeString().slice(0, 8)}</time>
          <span>
            <b>{visible(text)}</b> {visible(detail ?? '')}
          </span>
        </p>
      )),
    [entries],
  );
  return (
    <div
      ref={log}
      class="activity"
      role="log"
      aria-label="Entries"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it.
      tabIndex={0}
      onScroll={({ currentTarget: box }) => {
        isAtEnd.current = box.scrollHeight - box.scrollTop - box.clientHeight < 8;
      }}
    >
      {lines}
    </div>
  );
}
