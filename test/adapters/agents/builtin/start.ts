import { join } from 'node:path';
import { inject } from 'vitest';
import { startBridge } from '../../../support/bridge.ts';

/** A daemon whose default tier runs the built agent against that server. */
export function startBuiltin(box, base_url, tier = {}) {
  // On Bun there is no build, and the agent starts from source.
  const command = inject('dist') && [process.execPath, join(inject('dist'), 'builtin.js')];
  return startBridge({ default_tier: 't', tiers: { t: { agent: 'builtin', command, base_url, ...tier } } }, { box });
}
