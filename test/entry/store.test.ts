import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { parseConfig } from '../../src/adapters/config/parse.ts';
import { platform } from '../../src/adapters/platform/index.ts';
import { linux } from '../../src/adapters/platform/linux.ts';
import { macos } from '../../src/adapters/platform/macos.ts';
import { requireIntact } from '../../src/adapters/storage/lmdb-checks.ts';
import { networkRisk } from '../../src/adapters/storage/network-risk.ts';
import { machineFor } from '../../src/entry/adapters.ts';
import { startBridge } from '../support/bridge.ts';
import { macosRoot } from '../support/macos.ts';
import { BRIDGED, runBridged, serve, writeConfig } from '../support/process.ts';
import { sandbox } from '../support/sandbox.ts';

const tiers = { remote: { host: 'attached' } };
const PAGE = 4096;
const hashOf = (bytes) => createHash('sha256').update(bytes).digest('hex');

/** A store that a daemon has filled and closed. */
async function usedStore() {
  const bridge = await startBridge({ tiers });
  const { name } = await bridge.attach();
  for (let at = 0; at < 8; at++) await bridge.queue(name, `task ${at} ${'x'.repeat(5 * PAGE)}`);
  await bridge.shutDown();
  const { box } = bridge;
  writeConfig(box, { tiers });
  const file = join(box.state, 'store/data.mdb');
  return { box, file, sound: readFileSync(file) };
}

describe('a damaged store', () => {
  test('promise 2: it is named and left as it is, and the way out works', async () => {
    const { box, file, sound } = await usedStore();
    const half = sound.subarray(0, sound.length / 2);
    writeFileSync(file, half);
    const { code, stderr } = await runBridged(box, ['serve']).ended;
    expect([code, stderr]).toEqual([1, expect.stringContaining(`The store ${file} is damaged`)]);
    const { checks } = JSON.parse((await runBridged(box, ['doctor', '--json']).ended).stdout);
    expect(checks).toContainEqual(expect.objectContaining({ status: 'fail', detail: expect.stringContaining(file) }));

    const [move, aside] = /mv .* '(.*)'/.exec(stderr);
    execFileSync('sh', ['-c', move]);
    expect(await (await serve(box)).spawn('remote')).toMatchObject({ state: 'idle' });
    expect(hashOf(readFileSync(join(aside, 'data.mdb')))).toBe(hashOf(half));
  });

  test('each kind of damage is told from a sound store, and the check changes neither', async () => {
    const { box, file, sound } = await usedStore();
    const check = () => requireIntact(join(box.state, 'store'), BRIDGED.with(1, join(BRIDGED[1], '../check-store.js')));
    const damaged = {
      'cut in its header': sound.subarray(0, 100),
      'cut after its header': sound.subarray(0, 2 * PAGE),
      zeroed: Buffer.alloc(sound.length),
      'zeroed after its header': Buffer.from(sound).fill(0, 2 * PAGE),
      'zeroed inside one task': Buffer.from(sound.toString('latin1').replaceAll('task 3', '\0'.repeat(6)), 'latin1'),
      overwritten: Buffer.alloc(sound.length, 'not a store'),
      'overwritten after its header': Buffer.from(sound).fill('not a store', 2 * PAGE),
    };
    for (const [kind, bytes] of Object.entries({ ...damaged, sound })) {
      writeFileSync(file, bytes);
      const said = await check().catch((error) => error.message);
      expect(said, kind).toEqual(kind === 'sound' ? undefined : expect.stringContaining('is damaged'));
      expect(hashOf(readFileSync(file)), kind).toBe(hashOf(bytes));
    }
    await expect(requireIntact(join(box.state, 'store'), ['/no/such/program'])).rejects.toThrow('Cannot check');
  });

  test('a file that cannot be opened is named, and a restored backup is served', async () => {
    const { box, file } = await usedStore();
    const [store, backup] = [join(box.state, 'store'), join(box.dir, 'backup')];
    cpSync(store, backup, { recursive: true });
    rmSync(file);
    mkdirSync(file);
    await expect(serve(box)).rejects.toThrow(`${file} is not a file`);
    rmSync(store, { recursive: true });
    cpSync(backup, store, { recursive: true });
    expect((await (await serve(box)).get('/tasks')).body.tasks).toHaveLength(8);
  });
});

describe('state on a network file system', () => {
  function linuxMounts(box) {
    const table = [
      '/dev/sda1 / ext4 rw,relatime 0 0',
      `systemd-1 ${box.dir}/my\\040home autofs rw,relatime,fd=53,direct 0 0`,
      `files:/home ${box.dir}/my\\040home nfs4 rw,relatime,vers=4.2,hard,proto=tcp 0 0`,
      `/dev/sdb1 ${box.dir}/my\\040home/disk xfs rw,relatime 0 0`,
    ];
    writeFileSync(join(box.dir, 'mounts'), `${table.join('\n')}\n`);
    return linux(join(box.dir, 'mounts')).mounts;
  }

  function macosMounts(box) {
    const table = [
      '/dev/disk3s1s1 on / (apfs, sealed, local, read-only, journaled)',
      `map auto_home on /System/Volumes/Data${box.dir} (autofs, automounted, nobrowse)`,
      `files:/home on /System/Volumes/Data${box.dir}/my home (nfs, nodev, nosuid, automounted, mounted by ann)`,
      `/dev/disk5s1 on ${box.dir}/my home/disk (apfs, local, nodev, nosuid, journaled, noowners)`,
    ];
    return macos(macosRoot(box, { 'sbin/mount': table.join('\n') })).mounts;
  }

  test.each([
    ['Linux', linuxMounts],
    ['macOS', macosMounts],
  ])('on %s, the daemon and doctor warn of it, through a link too', async (_, mountsIn) => {
    const box = sandbox();
    vi.spyOn(platform, 'mounts').mockImplementation(mountsIn(box));
    for (const folder of ['my home/disk', 'my home too']) mkdirSync(join(box.dir, folder), { recursive: true });
    symlinkSync('my home', box.state);
    const warning = expect.stringMatching(/network file system \(nfs4?\).*state_dir/);
    const risksOf = async (settings) =>
      (await machineFor(parseConfig(settings), { folder: box.dir, env: box.env })).storeRisks();
    expect(await risksOf({ state_dir: 'state/not/made/yet' })).toEqual([warning]);
    for (const state_dir of ['state/disk', 'my home too']) expect(await risksOf({ state_dir })).toEqual([]);
    expect(await networkRisk(parseConfig({ storage: { url: 'memory' } }), box.state)).toBeUndefined();
    expect((await startBridge({}, { box })).logs.find(({ risks }) => risks)?.risks).toEqual([warning]);
  });
});
