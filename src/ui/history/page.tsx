import type { VNode } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import type { TaskView } from '../../core/views/schemas.ts';
import { useLive } from '../live.ts';
import type { Overview } from '../overview.ts';
import { Panel, ProblemNote } from '../parts/panel.tsx';
import { Select } from '../parts/select.tsx';
import { TaskList } from '../parts/task-list.tsx';
import { go, Link, type Route } from '../route.tsx';

const ANY = ['', 'any'] as const;
const STATUSES: Record<TaskView['status'], string> = {
  queued: 'queued',
  running: 'running',
  done: 'done',
  error: 'failed',
  cancelled: 'cancelled',
};

function Filters({ route, overview }: { route: Route; overview: Overview }): VNode {
  const { query = '', status = '', tier = '', changes = '' } = route;
  const [typed, setTyped] = useState(query);
  useLayoutEffect(() => setTyped(query), [query]);
  const show = (change: Route): void => go({ ...route, query: typed.trim(), before: undefined, ...change });
  const tiers = [...new Set([...overview.tiers.map(({ name }) => name), tier])].filter(Boolean);
  return (
    <form
      class="row filters"
      onSubmit={(event) => {
        event.preventDefault();
        show({});
      }}
    >
      <input
        type="search"
        aria-label="Search"
        placeholder="Words in a task, its result or its id"
        value={typed}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
      />
      <button type="submit">Search</button>
      <Select
        label="Status"
        value={status}
        options={[ANY, ...Object.entries(STATUSES)]}
        onChange={(status) => show({ status })}
      />
      <Select
        label="Tier"
        value={tier}
        options={[ANY, ...tiers.map((name) => [name, name] as const)]}
        onChange={(tier) => show({ tier })}
      />
      <Select
        label="Changes"
        value={changes}
        options={[ANY, ['pending', 'pending']]}
        onChange={(changes) => show({ changes })}
      />
    </form>
  );
}

export function HistoryPage({ route, overview }: { route: Route; overview: Overview }): VNode {
  const { query, status, tier, changes, before } = route;
  const filter = { query, status: status as TaskView['status'], tier, changes: changes as 'pending', before };
  // A search may read every task, so it is repeated only when the user asks again, which makes a new `route`.
  const { data, problem } = useLive(route, (client, options) => client.history(filter, options), {
    once: Boolean(query),
  });
  return (
    <Panel title="History">
      <Filters route={route} overview={overview} />
      <ProblemNote problem={problem} />
      {data ? (
        <TaskList tasks={data.tasks} empty="No tasks were found." />
      ) : (
        !problem && <p class="quiet">Searching…</p>
      )}
      <div class="row">
        {before && <Link to={{ ...route, before: undefined }}>Newest</Link>}
        {data?.next && <Link to={{ ...route, before: data.next }}>Older</Link>}
      </div>
    </Panel>
  );
}
