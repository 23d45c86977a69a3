import type { Project } from '../adapters/config/directories.ts';
import type { Role } from '../cli/wiring.ts';
import type { Core } from '../core/ports/core.ts';
import { listenOnBun } from './bun-listen.ts';
import { listenOnNode } from './node-listen.ts';

/** What each part of a daemon starts from. */
export interface Startup {
  core: Core;
  project: Project;
  role: Role;
  stateDir: string;
  onStop(close: (isFinal: boolean) => unknown): void;
}

export const listen = process.versions.bun ? listenOnBun : listenOnNode;
