// The query string says what is shown, since the fragment carries the code of a link.

import type { JSX, VNode } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';

export type Route = Partial<Record<'view' | 'task' | 'query' | 'status' | 'tier' | 'changes' | 'before', string>>;

const currentRoute = (): Route => Object.fromEntries(new URLSearchParams(location.search));

function hrefOf(route: Route): string {
  const query = String(new URLSearchParams(Object.entries(route).filter(([, value]) => value)));
  return query ? `?${query}` : location.pathname;
}

export function go(route: Route): void {
  history.pushState(null, '', hrefOf(route));
  dispatchEvent(new PopStateEvent('popstate'));
  scrollTo(0, 0);
}

/** For a slow answer, which must not take over a page that the user has opened since. */
export function goUnlessLeft(from: string, route: Route): void {
  if (location.href === from) go(route);
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useLayoutEffect(() => addEventListener('popstate', () => setRoute(currentRoute())), []);
  return route;
}

export const Link = ({ to, ...rest }: { to: Route } & Omit<JSX.IntrinsicElements['a'], 'href' | 'role'>): VNode => (
  <a
    {...rest}
    href={hrefOf(to)}
    onClick={(event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      go(to);
    }}
  />
);
