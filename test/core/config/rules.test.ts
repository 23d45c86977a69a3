import { expect, test } from 'vitest';
import { ignoredInDaemon, ignoredInTier } from '../../../src/adapters/config/ignored.ts';
import { readConfig } from '../../../src/adapters/config/yaml.ts';
import { hostOf, requireTier } from '../../../src/core/config/lookup.ts';
import { HOST_NAMES } from '../../../src/core/config/schema.ts';
import { parseConfig } from '../../../src/index.ts';
import { commandLine, writeConfig } from '../../support/process.ts';
import { sandbox } from '../../support/sandbox.ts';

/** The config's error, or else the host of its tier. */
function outcomeOf(settings) {
  try {
    const config = readConfig(JSON.stringify(settings), 'f');
    return hostOf(config, requireTier(config));
  } catch (error) {
    return error.message;
  }
}

const NO_WORKTREE = 'f:1: tiers.t: an attached worker chooses its own folder, so it cannot be given a worktree';
const NO_COMMAND = 'f:1: tiers.t: a custom agent needs a command, such as [node, agent.mjs]';

test.each(['auto', ...HOST_NAMES])('a tier is judged alike whether it names or inherits the host %s', (host) => {
  for (const [tier, expected] of [
    [{ isolation: 'worktree' }, host === 'attached' ? NO_WORKTREE : host],
    [{ agent: 'custom' }, host === 'attached' ? host : NO_COMMAND],
  ]) {
    expect(outcomeOf({ worker: { host }, tiers: { t: tier } })).toBe(expected);
    expect(outcomeOf({ worker: { host: 'attached' }, tiers: { t: { ...tier, host } } })).toBe(expected);
  }
});

test.each(['builtin', 'opencode'])('a %s tier never inherits a host that it cannot use', (agent) => {
  for (const host of ['tmux', 'attached']) {
    expect(outcomeOf({ worker: { host }, tiers: { t: { agent, isolation: 'worktree' } } })).toBe('headless');
    expect(outcomeOf({ tiers: { t: { agent, host } } })).toMatch('runs only on the headless host');
  }
});

const CUSTOM = { agent: 'custom', command: ['x'] };

test.each([
  [{ worker: { host: 'attached' } }, { model: 'm', max_turns: 3, lease: '1m' }, ['model', 'max_turns']],
  [{}, { host: 'attached', requires_context: true, env: { A: 'a' } }, ['requires_context', 'env']],
  [{}, { host: 'attached', env: { A: 'a' }, verify: { command: ['x'] } }, []],
  [{}, { lease: '2m', setup: ['x'] }, ['lease', 'setup']],
  [{}, { isolation: 'worktree', setup: ['x'], workspace: 'w' }, []],
  [{}, { verify: { command: ['x'], protect: ['a'] } }, ['verify.protect']],
  [{}, { isolation: 'worktree', verify: { command: ['x'], protect: ['a'] } }, []],
  [{ worker: { host: 'headless' } }, { workspace: 'w' }, ['workspace']],
  [{ worker: { host: 'tmux' } }, { ...CUSTOM, permissions: 'read_only' }, ['permissions']],
  [{ worker: { host: 'tmux' } }, { permissions: 'read_only' }, []],
  [{ worker: { host: 'tmux' } }, { agent: 'builtin' }, ['worker.host']],
  [{ worker: { host: 'tmux' } }, { agent: 'builtin', host: 'headless' }, []],
  [{}, { ...CUSTOM, base_url: 'none', token_env: 'KEY' }, ['token_env']],
  [{}, { env: { A: 'a' }, pass_env: ['A', 'B'] }, ['pass_env: A']],
  [{}, { delegates_to: ['t', 'remote'] }, ['delegates_to: remote']],
  [{ storage: { prefix: 'p' }, runner: { name: 'n' } }, {}, ['storage.prefix', 'runner.name']],
  [{ storage: { url: 'redis://127.0.0.1:9', prefix: 'p' }, runner: { name: 'n' } }, {}, []],
  [{ worker: { placement: 'pane', tab_label: 'l' } }, { host: 'tmux' }, ['worker.placement']],
  [{ worker: { tab_label: 'l' } }, { host: 'headless' }, ['worker.tab_label']],
])('with %j, the tier %j loads, and %j have no effect', (settings, t, keys) => {
  const config = parseConfig({ ...settings, tiers: { t, remote: { host: 'attached' } } });
  const tier = requireTier(config, 't');
  const ignored = [...ignoredInDaemon(config), ...ignoredInTier(config, tier, hostOf(config, tier))];
  expect(ignored.flatMap((one) => one.keys)).toEqual(keys);
});

test('doctor warns of the settings that have no effect, on the host that `auto` turns out to be', async () => {
  const box = sandbox();
  const auto = box.scripted('auto', { workspace: 'w' });
  writeConfig(box, { runner: { name: 'n' }, tiers: { auto, remote: { host: 'attached', model: 'm', prompt: 'p' } } });
  const { ok, checks } = await commandLine(box, { env: { PATH: box.dir } }).json(['doctor']);
  expect(ok).toBe(true);
  expect(checks.filter(({ name }) => name.endsWith('ignored'))).toMatchObject([
    { name: 'config: ignored', status: 'warn', detail: '`runner.name`, since `storage.url` is not a shared store.' },
    { name: 'auto: ignored', status: 'warn', detail: '`workspace`, since a headless worker has no terminal.' },
    { name: 'remote: ignored', status: 'warn', detail: expect.stringMatching(/^`model`, `prompt`, since/) },
  ]);
});
