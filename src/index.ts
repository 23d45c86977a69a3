export { claudeHooks } from './adapters/agents/claude/hooks.ts';
export { systemClock } from './adapters/clock.ts';
export { memoryStore } from './adapters/storage/memory.ts';
export { type AppDeps, createApp } from './app.ts';
export { type Config, parseConfig } from './core/config.ts';
export { openCore } from './core/create.ts';
export type { Clock, Commit, Log, Store } from './core/ports.ts';
export type { SessionView, TaskView } from './core/views.ts';
