#!/usr/bin/env node
import { runCli } from '../cli/program.ts';
import { startDaemon } from './daemon.ts';
import { listenOnNode } from './node-listen.ts';

await runCli((options) => startDaemon({ ...options, listen: listenOnNode }));
