import type { Unsubscribe } from '../../../core/ports/store.ts';
import type { Herdr } from './client.ts';
import type { HerdrPane } from './schema.ts';

/** herdr drops events without a word, so the panes are also read this often. */
const LOOK_MS = 1000;

/** `see` is given the pane that holds the terminal, or nothing once herdr has none. */
export type WatchTerminal = (terminalId: string, see: (pane: HerdrPane | undefined) => void) => Unsubscribe;

/** One subscription and one listing serve every worker. With no worker there is neither. */
export function terminalWatcher(herdr: Herdr): WatchTerminal {
  const watchers = new Set<{ terminalId: string; see: Parameters<WatchTerminal>[1] }>();
  let unsubscribe: Unsubscribe | undefined;
  let timer: ReturnType<typeof setInterval> | undefined;
  let looking = false;
  let lookAgain = false;

  async function look(): Promise<void> {
    lookAgain = looking;
    if (looking || watchers.size === 0) return;
    looking = true;
    // A pane that is opened while the listing is under way may be missing from it.
    const known = [...watchers];
    const listing = await herdr.call('pane.list').catch(() => undefined);
    looking = false;
    for (const watcher of listing ? known.filter((one) => watchers.has(one)) : []) {
      watcher.see(listing?.panes.find((pane) => pane.terminal_id === watcher.terminalId));
    }
    if (lookAgain) await look();
  }

  function keepSubscribed(): void {
    unsubscribe ??= herdr.subscribe(look, () => {
      unsubscribe = undefined;
    });
    void look();
  }

  return (terminalId, see) => {
    const watcher = { terminalId, see };
    watchers.add(watcher);
    timer ??= setInterval(keepSubscribed, LOOK_MS);
    keepSubscribed();
    return () => {
      if (!watchers.delete(watcher) || watchers.size > 0) return;
      clearInterval(timer);
      unsubscribe?.();
      [timer, unsubscribe] = [undefined, undefined];
    };
  };
}
