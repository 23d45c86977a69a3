import type { Host } from '../../core/ports/host.ts';

/** Somebody else starts these workers and they pull from `/inbox`, so there is no process to prompt, watch or kill. */
export const attachedHost: Host = {
  probe: async () => ({ available: true }),
  adopt: async () => ({ place: {}, detach: async () => {} }),
  release: async () => {},
};
