#!/usr/bin/env node
import './v8-flags.ts';
import { runCli } from '../cli/program.ts';

await runCli({
  startDaemon: async (options) => (await import('./daemon.ts')).startDaemon(options),
  machine: async (config, project) => (await import('./adapters.ts')).machineFor(config, project),
});
