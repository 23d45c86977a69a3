import { hostname } from 'node:os';
import { identify, isAlive, pidSpace } from '../adapters/processes.ts';
import { isShared } from '../core/config/lookup.ts';
import type { Config } from '../core/config/schema.ts';
import { LOCAL } from '../core/model/records/runner.ts';
import type { Claimant } from '../runner/lease.ts';

/** This process, as it appears in a runner's lease. */
export const claimantOf = (config: Config): Claimant => ({
  name: isShared(config) ? (config.runner.name ?? hostname()) : LOCAL,
  machine: hostname(),
  pidSpace: isShared(config) ? pidSpace() : undefined,
  process: identify(process.pid),
  isAlive,
});
