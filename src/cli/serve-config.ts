// Makes a daemon's config from its file and the flags of `serve`, at the start and at each reload.

import { resolve } from 'node:path';
import { configIn, findConfig, type Project } from '../adapters/config/directories.ts';
import { loadConfigFile } from '../adapters/config/file.ts';
import { parseConfig } from '../adapters/config/parse.ts';
import { isTrusted } from '../adapters/config/trust.ts';
import type { Config } from '../core/config/schema.ts';
import { type QuickFlags, quickTier } from './quick-tier.ts';
import type { Wiring } from './wiring.ts';

export type ServeConfigFlags = Partial<QuickFlags> & { config?: string; port?: number; name?: string };

/** There are no `bytes` if there is no file. */
export function loadServeConfig(
  project: Project,
  named: string | undefined,
  { mustBeApproved }: { mustBeApproved: boolean },
): { config: Config; bytes?: Buffer } {
  const file = named ?? findConfig(project);
  if (file === undefined) return { config: parseConfig({}) };
  const { config, bytes } = loadConfigFile(file);
  if (mustBeApproved && resolve(file) === configIn(project.folder) && !isTrusted(project, bytes)) {
    throw new Error(
      `${file} is new or has changed, and a config can run commands. The user must read it, and run \`bridged init\` there to approve it.`,
    );
  }
  return { config, bytes };
}

/** Returns the function that lays the flags over a config. `said` tells of a tier that they describe. */
export async function flagOverrides(
  wiring: Wiring,
  project: Project,
  first: Config,
  { port, name, baseUrl, model, tokenEnv }: ServeConfigFlags,
): Promise<{ withFlags(read: Config): Config; said?: string }> {
  if (!(baseUrl && model) && (baseUrl ?? model ?? tokenEnv) !== undefined)
    throw new Error('A tier from flags needs both --base-url and --model.');
  const quick = baseUrl && model ? await quickTier(wiring, first, project, { baseUrl, model, tokenEnv }) : undefined;
  return {
    said: quick?.said,
    withFlags: (read) => ({
      ...(quick?.addTo(read) ?? read),
      server: { ...read.server, port: port ?? read.server.port },
      runner: { ...read.runner, name: name ?? read.runner.name },
    }),
  };
}
