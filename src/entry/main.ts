#!/usr/bin/env node
import { runCli } from '../cli/program.ts';

await runCli({
  startDaemon: async (options) => (await import('./daemon.ts')).startDaemon(options),
  adapters: async () => (await import('./adapters.ts')).adaptersFor,
});
