import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { chatModelIn, replying } from '../../support/chat-model.ts';
import { noSandbox, suiteNeeding, without } from '../../support/needs.ts';
import { repoIn } from '../../support/repo.ts';
import { sandbox } from '../../support/sandbox.ts';
import { boxedBridge, put } from '../../support/sandboxed.ts';

suiteNeeding(noSandbox ?? without('git'), 'a sandbox', () => {
  test.each(['link', 'project/link'])('works in a worktree when the state folder is the symlink %s', async (link) => {
    const box = sandbox();
    const git = repoIn(box, { a: '1\n', 'secrets/key': 'a key', '.gitignore': 'link' });
    mkdirSync(box.state);
    symlinkSync(box.state, join(box.dir, link));
    box.baseConfig.state_dir = join(box.dir, link);
    const commands = { setup: ['git', 'status'], verify: { command: ['grep', '2', 'a'] } };
    const { sh } = await boxedBridge({ ...commands, isolation: 'worktree', apply: true, deny_read: ['key'] }, { box });
    const { result, error } = await sh(
      `exec 2>/dev/null; echo 2 > a; git status --short; git branch planted; cat s*/* ${box.state}/daemon.json; true`,
    );
    expect([error, result]).toEqual([undefined, ' M a\n']);
    expect([readFileSync(join(box.project, 'a'), 'utf8'), git('branch', '--list', 'planted')]).toEqual(['2\n', '']);
  });

  test('has a toolchain under both names of a HOME that is a symlink', async () => {
    const box = sandbox();
    put(box.home, { '.pyenv/version': '3\n', private: 'mine' });
    symlinkSync(box.home, join(box.dir, 'link'));
    const { sh } = await boxedBridge({}, { box, env: { HOME: join(box.dir, 'link') } });
    const { result } = await sh(`for d in ~ ${box.home}; do cat $d/.pyenv/version $d/private 2>/dev/null; done; true`);
    expect(result).toBe('3\n3\n');
  });

  test('has a toolchain whose folder on PATH is behind a symlink, as those of sdkman are', async () => {
    const box = sandbox();
    const java = join(box.home, '.sdkman/candidates/java');
    put(java, { '17/bin/java-tool': '#!/bin/sh\necho 17\n' });
    symlinkSync(join(java, '17'), join(java, 'current'));
    const { sh } = await boxedBridge({}, { box, env: { PATH: `${java}/current/bin:${box.env.PATH}` } });
    expect((await sh('java-tool')).result).toBe('17\n');
  });

  test('shows a listed symlink inside another listed folder, and still hides the state folder behind it', async () => {
    const box = sandbox();
    put(box.dir, { 'home/kits/.keep': '', shown: 'shown\n' });
    symlinkSync(box.dir, join(box.home, 'kits/all'));
    const { sh } = await boxedBridge({ sandbox: { read: ['~/kits', '~/kits/all'] } }, { box });
    expect((await sh('cd ~/kits/all; cat shown state/daemon.json 2>/dev/null; true')).result).toBe('shown\n');
  });

  test("starts deny_read from the worker's folder, even for an agent that starts in another", async () => {
    const box = sandbox();
    repoIn(box, { 'app/a': '' });
    put(box.project, { 'app/secrets/key': 'a key', 'app/shared/notes': 'notes' });
    const model = await chatModelIn(box, function* () {
      yield replying(yield { tool: 'run_command', input: { command: 'cat s*/*' } });
    });
    const builtin = { agent: 'builtin', base_url: model.url, model: 'm', permissions: 'auto' };
    const { bridge } = await boxedBridge({}, { box, tiers: { b: { ...builtin, deny_read: ['secrets/**'] } } });
    const { result } = await bridge.delegate('b', 'go', { cwd: join(box.project, 'app') });
    expect(result).toBe('It exited with 0.\nnotes');
  });

  test.each([{}, { hosts: ['packages.example'] }])(
    'can write the downloads in a folder that it lists, with %j',
    async (more) => {
      const box = sandbox();
      put(box.home, { '.cargo/registry/old': '' });
      const { sh } = await boxedBridge({ sandbox: { write: ['~/.cargo'], ...more } }, { box });
      await sh('touch ~/.cargo/registry/new');
      expect(readdirSync(join(box.home, '.cargo/registry'))).toEqual(['new', 'old']);
    },
  );

  test("keeps what go and uv have built from the set-up to the check, apart from the user's", async () => {
    const box = sandbox();
    repoIn(box, { a: '' });
    put(box.home, { '.cache/go-build/mine': '' });
    const note = (name) => `cd ~/.cache && ls go-build uv && touch go-build/${name} uv/${name}`;
    const commands = { setup: ['sh', '-c', note('setup')], verify: { command: ['sh', '-c', note('check')] } };
    const { sh } = await boxedBridge({ ...commands, isolation: 'worktree' }, { box });
    const { verification } = await sh(`touch b; ${note('worker')}`);
    expect(verification?.output.trim()).toBe('go-build:\nsetup\nworker\n\nuv:\nsetup\nworker');
    expect(readdirSync(join(box.home, '.cache/go-build'))).toEqual(['mine']);
  });
});
