import type { Core } from '../../ports/core.ts';
import type { Tx } from '../transaction.ts';

/** One pass over one kind of record. Each batch of entries is converted in one commit. */
export interface MigrationStep {
  /** Stored while the step is under way, so it never changes. */
  name: string;
  /** The format that the step belongs to. */
  format: number;
  /** The entries after a cursor, in order. */
  list(core: Core, after: string | undefined, limit: number): Promise<string[]>;
  convert(tx: Tx, entry: string): Promise<void>;
}
