import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { counted } from '../format.ts';
import type { Status } from './connection.ts';
import { HistoryPage } from './history/page.tsx';
import { HomePage } from './home/page.tsx';
import { useLive, useStatus } from './live.ts';
import { askingTasks, type Overview, readOverview } from './overview.ts';
import { Panel, ProblemNote } from './parts/panel.tsx';
import { Link, type Route, useRoute } from './route.tsx';
import { SpendPage } from './spend/page.tsx';
import { TaskPage } from './task/page.tsx';

export const SignedOut = (): VNode => (
  <main class="alone">
    <h1>bridged</h1>
    <Panel title="Signed out">
      <p>
        Run <code>bridged ui</code> in your project to get a new link. Each one opens this page once, in one tab.
      </p>
    </Panel>
  </main>
);

const ADVICE: Partial<Record<Status, VNode>> = {
  offline: (
    <>
      The daemon is not running. Run <code>bridged ui</code> in your project to start it.
    </>
  ),
  failing: (
    <>
      The daemon refuses to answer. Run <code>bridged doctor</code> in your project to see why.
    </>
  ),
  'not answering': (
    <>
      The daemon is not answering. Run <code>bridged status</code> in your project to see why.
    </>
  ),
};

const PAGES = [
  ['Tasks', undefined],
  ['History', 'history'],
  ['Spend', 'spend'],
] as const;

function Page({ route, overview }: { route: Route; overview: Overview }): VNode {
  if (route.task) return <TaskPage key={route.task} id={route.task} overview={overview} />;
  if (route.view === 'spend') return <SpendPage />;
  if (route.view === 'history') return <HistoryPage route={route} overview={overview} />;
  return <HomePage overview={overview} />;
}

export function App(): VNode {
  const [status, route] = [useStatus(), useRoute()];
  const { data: overview, problem } = useLive('overview', readOverview);
  const questions = overview ? askingTasks(overview).length : 0;
  useEffect(() => {
    document.title = questions ? `(${questions}) bridged` : 'bridged';
  }, [questions]);
  // The link that led here has gone, and the focus with it.
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (overview) main.current?.focus({ preventScroll: true });
  }, [route.task, route.view]);

  if (status === 'signed out') return <SignedOut />;
  return (
    <>
      <header>
        <h1>bridged</h1>
        <nav>
          {PAGES.map(([name, view]) => (
            <Link key={name} to={{ view }} aria-current={!route.task && route.view === view ? 'page' : undefined}>
              {name}
            </Link>
          ))}
        </nav>
        {questions > 0 && (
          <Link to={{}} class="badge needs_input">
            {counted(questions, 'question')}
          </Link>
        )}
        <span class={`badge ${status === 'live' || status === 'connecting' ? status : 'offline'}`} role="status">
          {status}
        </span>
      </header>
      {ADVICE[status] && (
        <p class="banner" role="alert">
          {ADVICE[status]} This page keeps what you have typed, and catches up by itself.
        </p>
      )}
      <main ref={main} tabIndex={-1}>
        <ProblemNote problem={problem} />
        {overview && <Page route={route} overview={overview} />}
      </main>
    </>
  );
}
