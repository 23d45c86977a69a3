// The published types learn the agents' names only through this import.
import './adapters/agents/index.ts';

export { hookDialects } from './adapters/agents/dialects.ts';
export { systemClock } from './adapters/clock.ts';
export { parseConfig } from './adapters/config/parse.ts';
export { memoryStore } from './adapters/storage/memory.ts';
export { redisStore } from './adapters/storage/redis.ts';
export { type AppDeps, createApp } from './app.ts';
export { type BridgeEvent, type Client, type ClientOptions, createClient } from './client.ts';
export type { Config } from './core/config/schema.ts';
export type { Agent } from './core/ports/agent.ts';
export type { Commands } from './core/ports/commands.ts';
export type { Clock, Core, Log } from './core/ports/core.ts';
export type { HookDialect } from './core/ports/hooks.ts';
export type { Host } from './core/ports/host.ts';
export type { Sentinels } from './core/ports/sentinels.ts';
export type { Commit, Store } from './core/ports/store.ts';
export type { Worktrees } from './core/ports/worktrees.ts';
export { migrateStore, openCore } from './core/services/open-core.ts';
export { BridgeError, type ErrorCode } from './core/util/errors.ts';
export type { ActivityView, SessionView, TaskView } from './core/views/schemas.ts';
export { pageFiles } from './entry/page.ts';
