import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const patience = { testTimeout: 60_000, hookTimeout: 60_000, expect: { poll: { timeout: 20_000, interval: 20 } } };

/** Every host, transport and store, through the public API. */
const ACCEPTANCE = [
  'test/adapters/hosts/{attached,headless,tmux,herdr/new}.test.ts',
  'test/adapters/{socket,storage,proxy/network}.test.ts',
  'test/adapters/proxy/server/{forwarding,retries}.test.ts',
  'test/core/operations/{tasks,questions}.test.ts',
  'test/handlers/{transports,entropic,events,mcp}.test.ts',
  'test/runner/{recovery,maintenance/sentinels,sandbox/network}.test.ts',
];

/** Suites that are slow by nature: they start hundreds of processes, or repeat a suite of `npm test` on another host. */
const SLOW = [
  'test/fuzz/*.test.ts',
  'test/adapters/hosts/{tmux,herdr/new,herdr/old}.test.ts',
  'test/adapters/processes.test.ts',
  'test/handlers/stated-limits.test.ts',
  'test/docs/{commands,examples}.test.ts',
  'test/cli/{changes,commands,mcp,providers,reader,reload,repository,restart,setup}.test.ts',
  'test/entry/{followers,laptop,serve,store}.test.ts',
  'test/runner/supervisor/worktrees.test.ts',
  'test/adapters/git/{denied,folder-writer,mounts,sandboxed,settings}.test.ts',
  'test/runner/setup/setup.test.ts',
  'test/runner/changes/{apply,base,held}.test.ts',
  'test/runner/requests/{changes,gc}.test.ts',
  'test/core/operations/{after,continue,escalation}.test.ts',
  'test/runner/sandbox/{boundaries,folders,network}.test.ts',
  'test/runner/conversations/stored.test.ts',
  'test/adapters/agents/builtin/model-calls.test.ts',
  'test/adapters/proxy/server/answers.test.ts',
];

// Files share their imports, which is safe because each test has a sandbox and a daemon of its own.
const onTheBuild = { globalSetup: 'test/support/build.ts', isolate: false, restoreMocks: true, ...patience };

/** With no timings from an earlier run, vitest starts the shortest files last. These are short, and run for long. */
class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId }: TestSpecification) =>
      [/\/test\/adapters\/hosts\//, /\/test\/model\//, /-(tmux|headless)\.test/].findIndex((name) =>
        name.test(moduleId),
      );
    return (await super.sort(files)).sort((a, b) => rank(b) - rank(a));
  }
}

export default defineConfig({
  test: {
    // The suites spend much of their time waiting on other processes.
    maxWorkers: availableParallelism() + 1,
    // The suites run one after another, and would each compile the source again.
    experimental: { fsModuleCache: true },
    sequence: { sequencer: LongestFirst },
    projects: [
      { test: { name: 'bun', include: ACCEPTANCE, setupFiles: 'test/support/on-bun.ts', ...patience } },
      {
        test: {
          name: 'main',
          include: ['test/**/*.test.ts'],
          exclude: ['test/{contract,model,package}/**', ...SLOW],
          ...onTheBuild,
        },
      },
      // The model tests need no build, and `test:breaks` runs them many times.
      { test: { name: 'model', include: ['test/model/*.test.ts'], ...patience } },
      { test: { name: 'slow-model', include: ['test/model/delegations/*.test.ts'], ...patience } },
      { test: { name: 'slow', include: SLOW, ...onTheBuild } },
      {
        test: {
          name: 'contract',
          include: ['test/contract/{,page/}*.test.ts'],
          ...onTheBuild,
          globalSetup: 'test/contract/setup.ts',
        },
      },
      { test: { name: 'package', include: ['test/package/*.test.ts'], ...patience } },
    ],
  },
});
