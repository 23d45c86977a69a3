#!/usr/bin/env node
import { runOn } from './cli.ts';

await runOn(async () => (await import('./node-listen.ts')).listenOnNode);
