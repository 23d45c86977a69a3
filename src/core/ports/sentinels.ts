/** Files that tell a watcher that a task has ended. */
export interface Sentinels {
  prepare(): Promise<void>;
  /** Writing one that is there already changes nothing. */
  write(name: string): Promise<void>;
  remove(name: string): Promise<void>;
}
