import type { Unsubscribe } from './store.ts';

/** Keys are given as dotted paths. */
export interface Reloaded {
  changed: string[];
  /** The keys that differ in the file, and keep their old values until a restart. */
  needs_restart: string[];
  /** The variables that the config names, and that the daemon was started without. */
  unset_variables: string[];
}

/** The file that a daemon's config came from. A reload changes `Core.config` in place. */
export interface ConfigFile {
  /** Changes nothing, and throws, if the file is invalid or has not been approved. */
  reload(): Promise<Reloaded>;
  /** A reload that changed something is answered once every listener has finished. */
  onReload(listener: (changed: string[]) => unknown): Unsubscribe;
  /** If the file has changes that are not in use, says so and what to run. */
  staleNotice(): string | undefined;
}
