import { startSandboxAgent } from './peers/sandbox-agent.ts';
import { asRatio, asTimes, interleave, show } from './support/figures.ts';
import { LAST_RELEASE, startBridged } from './support/programs.ts';

export async function roundTrip(): Promise<void> {
  const [daemon, inMemory] = [await startBridged(), await startBridged({ storage: { url: 'memory' } })];
  const [old, oldInMemory] = [
    await startBridged({}, [], undefined, LAST_RELEASE),
    await startBridged({ storage: { url: 'memory' } }, [], undefined, LAST_RELEASE),
  ];
  const tripTo = async (tier: 'says' | 'replies' | 'tmux', through = daemon): Promise<() => Promise<unknown>> => {
    const session = await through.hire(tier);
    return () => through.roundTrip(session);
  };
  const times = await interleave(500, {
    'sandbox-agent': await startSandboxAgent(),
    'headless, durable': await tripTo('says'),
    'headless, in memory': await tripTo('says', inMemory),
    'headless, durable, by bridge_reply': await tripTo('replies'),
    'tmux, durable': await tripTo('tmux'),
    'last release: headless, durable': await tripTo('says', old),
    'last release: headless, in memory': await tripTo('says', oldInMemory),
    'last release: by bridge_reply': await tripTo('replies', old),
    'last release: tmux': await tripTo('tmux', old),
  });
  for (const [name, took] of Object.entries(times))
    show(name, asTimes(took), asRatio(took.p50, times['sandbox-agent'].p50));
}
