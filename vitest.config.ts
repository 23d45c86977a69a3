import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const patience = { testTimeout: 60_000, hookTimeout: 60_000, expect: { poll: { timeout: 20_000, interval: 20 } } };

export default defineConfig({
  test: {
    // The suites spend much of their time waiting on other processes, so even two cores can run two at once.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    projects: [
      { test: { name: 'main', include: ['test/**/*.test.ts'], exclude: ['test/contract/**'], ...patience } },
      {
        test: {
          name: 'contract',
          include: ['test/contract/*.test.ts'],
          globalSetup: 'test/contract/setup.ts',
          ...patience,
        },
      },
    ],
  },
});
