import { defineConfig } from 'vitest/config';

const patience = { testTimeout: 60_000, hookTimeout: 60_000, expect: { poll: { timeout: 20_000, interval: 20 } } };

export default defineConfig({
  test: {
    projects: [
      { test: { name: 'main', include: ['test/**/*.test.ts'], exclude: ['test/contract/**'], ...patience } },
      { test: { name: 'contract', include: ['test/contract/*.test.ts'], ...patience } },
    ],
  },
});
