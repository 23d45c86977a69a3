import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sh, startInRepo } from '../../support/folder.ts';
import { noSandbox } from '../../support/needs.ts';

const FILES = { lock: '1\n', 'src/a': 'a\n', '.gitignore': 'deps\n' };
/** Each run leaves another stamp. */
const INSTALL = 'mkdir deps; od -N16 -An -tx8 /dev/urandom >deps/stamp; ln -s stamp deps/link; : >src/made';

async function start(setup = INSTALL, tier = {}) {
  const repo = await startInRepo({
    files: FILES,
    tier: { setup: sh(setup), setup_inputs: ['lock'], apply: false, ...tier },
  });
  const run = (script = 'cat deps/link') => repo.delegate(`sh ${script}`);
  const noteOf = async ({ task_id }) =>
    (await repo.bridge.get(`/tasks/${task_id}/activity`)).body.entries.find(({ text }) => text === 'setup').detail;
  return { ...repo, run, noteOf, stamp: async () => (await run()).result };
}

test.each([false, ...(noSandbox ? [] : [true])])(
  "a set-up is reused until an input changes, and no worker's write reaches another, with sandbox: %s",
  async (sandbox) => {
    const { run, stamp, write, noteOf } = await start(INSTALL, { sandbox, env: { JOURNAL: '' } });
    const spoil = 'cat deps/link; echo spoilt >>deps/link; : >deps/more';
    const first = await run(spoil);
    write({ 'src/a': 'edited\n' });
    const second = await run(spoil);
    const third = await run('cat deps/link; echo $(ls deps src)');
    expect(first.result).toMatch(/^\s*\w{16} \w{16}\s*$/);
    expect([second.result, third.result.trim()]).toEqual([
      first.result,
      `${first.result.trim()}\ndeps: link stamp src: a made`,
    ]);
    expect([await noteOf(first), await noteOf(second), third.changes.files]).toEqual([
      expect.stringContaining('was kept'),
      expect.stringContaining('was reused'),
      [],
    ]);
    write({ lock: '2\n' });
    expect(await stamp()).not.toBe(first.result);
    write({ lock: '1\n' });
    expect(await stamp()).toBe(first.result);
  },
);

test.each([
  [`${INSTALL}; ln -s "$PWD/src" deps/own`, {}, 'name the folder'],
  [`${INSTALL}; pwd >deps/where`, {}, 'name the folder'],
  [`${INSTALL}; echo more >>src/a`, {}, 'changed src/a'],
  [INSTALL, { setup_inputs: ['lokc'] }, 'matches no file'],
])('`%s` with %j runs each time, and the activity says why', async (setup, tier, why) => {
  const { run, stamp, noteOf } = await start(setup, tier);
  const first = await run();
  expect([first.status, await noteOf(first)]).toEqual(['done', expect.stringContaining(why)]);
  expect(await stamp()).not.toBe(first.result);
});

test('a set-up that failed is not kept, one that does not fit the base runs again, and four are kept', async () => {
  const { box, git, run, stamp, write } = await start(`${INSTALL}; ! test -e fails`);
  write({ fails: '' });
  expect((await run()).error.code).toBe('setup_failed');
  git('clean', '-fq', 'fails');
  const first = await stamp();
  expect(await stamp()).toBe(first);
  write({ 'src/made': 'mine\n' });
  expect(await stamp()).not.toBe(first);
  git('clean', '-fq', 'src');
  for (const lock of '2345') await (write({ lock }) ?? run());
  expect(readdirSync(join(box.state, 'setups'))).toHaveLength(4);
});
