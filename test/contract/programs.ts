import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';

const modules = join(import.meta.dirname, 'programs/node_modules');
const arch = process.arch === 'arm64' ? 'aarch64' : process.arch;

export const CLAUDE = join(modules, `@anthropic-ai/claude-code-${process.platform}-${process.arch}/claude`);
export const CLAUDE_ACP = join(modules, '.bin/claude-agent-acp');
const cpu = { x64: 'x86_64', arm64: 'aarch64' }[process.arch];
const target = `${cpu}-${process.platform === 'darwin' ? 'apple-darwin' : 'unknown-linux-musl'}`;
export const CODEX = join(modules, `@openai/codex-${process.platform}-${process.arch}/vendor/${target}/bin/codex`);
export const CODEX_ACP = join(modules, '.bin/codex-acp');
export const OPENCODE = join(modules, `opencode-${process.platform}-${process.arch}/bin/opencode`);
export const BUN = join(modules, `@oven/bun-${process.platform}-${arch}/bin/bun`);
export const WORKERD = join(
  modules,
  `@cloudflare/workerd-${process.platform}-${process.arch.replace('x64', '64')}/bin/workerd`,
);
export const WRANGLER = join(modules, 'wrangler/bin/wrangler.js');
export const CONFORMANCE = join(modules, '@modelcontextprotocol/conformance/dist/index.js');

/** These are made by setup.ts. */
export const BUILT = join(import.meta.dirname, '../../dist/bridged.js');
export const TRUST = { NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS };
export const TLS_FOLDER = dirname(TRUST.NODE_EXTRA_CA_CERTS ?? '');

export const notInstalled = (...paths) =>
  paths.every(existsSync) ? undefined : 'run `npm ci --ignore-scripts` in test/contract/programs';
