import type { Unsubscribe } from '../../../core/ports/store.ts';
import type { Herdr } from './client.ts';
import type { HerdrPane } from './schema.ts';

/** herdr drops events silently, so the panes are also read this often. */
const POLL_MS = 1000;

/** `onPane` is given the pane that holds the terminal, or nothing once herdr has none. */
export type WatchTerminal = (terminalId: string, onPane: (pane: HerdrPane | undefined) => void) => Unsubscribe;

/** One subscription and one listing serve every worker. With no worker there is neither. */
export function terminalWatcher(herdr: Herdr): WatchTerminal {
  const watchers = new Set<{ terminalId: string; onPane: Parameters<WatchTerminal>[1] }>();
  let unsubscribe: Unsubscribe | undefined;
  let timer: ReturnType<typeof setInterval> | undefined;
  let polling = false;
  let pollAgain = false;

  async function poll(): Promise<void> {
    pollAgain = polling;
    if (polling || watchers.size === 0) return;
    polling = true;
    // A pane that is opened while the listing is under way may be missing from it.
    const known = [...watchers];
    const listing = await herdr.call('pane.list').catch(() => undefined);
    polling = false;
    for (const watcher of listing ? known.filter((one) => watchers.has(one)) : []) {
      watcher.onPane(listing?.panes.find((pane) => pane.terminal_id === watcher.terminalId));
    }
    if (pollAgain) await poll();
  }

  function keepSubscribed(): void {
    unsubscribe ??= herdr.subscribe(poll, () => {
      unsubscribe = undefined;
    });
    void poll();
  }

  return (terminalId, onPane) => {
    const watcher = { terminalId, onPane };
    watchers.add(watcher);
    timer ??= setInterval(keepSubscribed, POLL_MS);
    keepSubscribed();
    return () => {
      if (!watchers.delete(watcher) || watchers.size > 0) return;
      clearInterval(timer);
      unsubscribe?.();
      [timer, unsubscribe] = [undefined, undefined];
    };
  };
}
