import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const patience = { testTimeout: 60_000, hookTimeout: 60_000, expect: { poll: { timeout: 20_000, interval: 20 } } };

/** Every host, transport and store, through the front door. */
const ACCEPTANCE = [
  'test/adapters/hosts/{attached,headless,tmux,herdr-new}.test.ts',
  'test/adapters/{socket,storage}.test.ts',
  'test/core/operations/{tasks,questions}.test.ts',
  'test/handlers/{transports,entropic,events,mcp}.test.ts',
  'test/runner/{recovery,maintenance/sentinels}.test.ts',
];

export default defineConfig({
  test: {
    // The suites spend much of their time waiting on other processes, so even two cores can run two at once.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    projects: [
      { test: { name: 'bun', include: ACCEPTANCE, setupFiles: 'test/support/on-bun.ts', ...patience } },
      {
        test: {
          name: 'main',
          include: ['test/**/*.test.ts'],
          exclude: ['test/contract/**', 'test/package/**'],
          ...patience,
        },
      },
      {
        test: {
          name: 'contract',
          include: ['test/contract/*.test.ts'],
          globalSetup: 'test/contract/setup.ts',
          ...patience,
        },
      },
      { test: { name: 'package', include: ['test/package/*.test.ts'], ...patience } },
    ],
  },
});
