// Opens a sandbox's way to the network, and shows on the task what it refuses.

import { tierNamed } from '../../core/config/lookup.ts';
import type { Worker } from '../../core/model/records/worker.ts';
import { gatewayEnv } from '../../core/policy/guard.ts';
import type { Core } from '../../core/ports/core.ts';
import { KEYS } from '../../core/state/keys.ts';
import { saveReport } from '../../core/state/reports.ts';
import { readerOf, transact } from '../../core/state/transaction.ts';
import type { RunnerDeps } from '../deps.ts';

const MAX_NOTED = 20;

/** Notes each refused host once in the activity of the worker's task. */
export function noteRefusals(core: Core, worker: Pick<Worker, 'name' | 'id'>): (entry: string) => void {
  const key = KEYS.worker(worker.name);
  let [task, noted] = ['', new Set<string>()];
  async function note(entry: string): Promise<void> {
    const now = await readerOf(core).get(key);
    if (now?.id !== worker.id || !now.current) return;
    if (now.current !== task) [task, noted] = [now.current, new Set()];
    if (noted.has(entry) || noted.size >= MAX_NOTED) return;
    noted.add(entry);
    const notes = [
      {
        kind: 'tool' as const,
        text: `The sandbox refused a connection to ${entry}.`,
        detail: `To allow it, add ${entry} to the tier's sandbox.hosts.`,
      },
    ];
    await transact(core, key, (tx) => saveReport(tx, now, { taskId: task, notes }));
  }
  return (entry) =>
    void note(entry).catch((error) => core.log.warn({ session: worker.name, err: error }, 'could not note a refusal'));
}

/** The proxy variables that a tier's connections follow. */
export function networkEnvOf(
  { core: { config }, env }: Pick<RunnerDeps, 'env'> & { core: Pick<Core, 'config'> },
  name: string,
): RunnerDeps['env'] {
  const tier = tierNamed(config, name);
  return tier ? gatewayEnv(config, tier, env) : env;
}
