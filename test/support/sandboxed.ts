import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { startBridge } from './bridge.ts';
import { sandbox } from './sandbox.ts';

/** Writes executable files under a folder. */
export function put(folder, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text, { mode: 0o755 });
  }
}

/** A tier whose scripted worker keeps no journal, which a sandbox would not let it write. */
export const boxedTier = (box, more = {}, host = 'headless') =>
  box.scripted(host, { sandbox: true, ...more, env: { JOURNAL: '', ...more.env } });

/** `sh` has a worker of the tier `t` run a script, and gives its task, whose result is all that the script printed. */
export async function boxedBridge(tier = {}, { box = sandbox(), host, tiers, ...options } = {}) {
  const config = { default_tier: 't', tiers: { t: boxedTier(box, tier, host), ...tiers } };
  const bridge = await startBridge(config, { box, ...options });
  return { box, bridge, config, sh: (script, more) => bridge.delegate('t', `sh ${script}`, more) };
}
