import './v8-flags.ts';
import { MATCHER_ARGUMENT, serveMatcher } from '../adapters/agents/builtin/matcher.ts';

if (process.send && process.argv[2] === MATCHER_ARGUMENT) serveMatcher();
else {
  // The `ai` package would print its warnings on the stream that carries ACP.
  Object.assign(globalThis, { AI_SDK_LOG_WARNINGS: false });
  const { serveBuiltin } = await import('../adapters/agents/builtin/serve.ts');
  await serveBuiltin(process.env as Record<string, string>);
  process.exit(0);
}
