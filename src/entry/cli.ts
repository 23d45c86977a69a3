import { runCli } from '../cli/program.ts';
import type { Listen } from './listen.ts';

export const runOn = (listener: () => Promise<Listen>): Promise<void> =>
  runCli({
    startDaemon: async (options) => (await import('./daemon.ts')).startDaemon({ ...options, listen: await listener() }),
    adapters: async () => (await import('./adapters.ts')).adaptersFor,
  });
