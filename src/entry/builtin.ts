import { serveBuiltin } from '../adapters/agents/builtin/serve.ts';

// The `ai` package would print its warnings on the stream that carries ACP.
Object.assign(globalThis, { AI_SDK_LOG_WARNINGS: false });
await serveBuiltin(process.env as Record<string, string>);
process.exit(0);
