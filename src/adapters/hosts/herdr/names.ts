import type { Worker } from '../../../core/model/records/worker.ts';
import { DEFAULT_SESSION } from '../../../core/services/sessions.ts';
import { generatedName } from '../../../core/state/worker-index.ts';
import { codeOf } from './client.ts';

const NAME_RULE = /^[a-z][a-z0-9_-]{0,31}$/;
const SPARES = 4;

/** Names are unique over a whole herdr server, which other projects and earlier daemons share. */
export function namesFor(worker: Omit<Worker, 'rules'>): string[] {
  const spares = Array.from({ length: SPARES }, () => generatedName(worker, crypto.randomUUID().slice(-4)));
  return NAME_RULE.test(worker.name) && worker.name !== DEFAULT_SESSION ? [worker.name, ...spares] : spares;
}

export function withFreeName<T>([name = '', ...spares]: string[], use: (name: string) => Promise<T>): Promise<T> {
  return use(name).catch((error) =>
    codeOf(error) === 'agent_name_taken' && spares.length ? withFreeName(spares, use) : Promise.reject(error),
  );
}
