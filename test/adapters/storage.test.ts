import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { lmdbStore } from '../../src/adapters/storage/lmdb.ts';
import { memoryStore } from '../../src/adapters/storage/memory.ts';
import { startBridge } from '../support/bridge.ts';
import { jumpingClock } from '../support/clock.ts';
import { ROOT, sandbox } from '../support/sandbox.ts';
import { change, storeSuite } from '../support/store-suite.ts';

describe('the memory store', () => storeSuite(memoryStore));

describe('the lmdb store', () => {
  storeSuite(() => lmdbStore(join(sandbox().dir, 'store.with.dots')));

  test('a commit that fails part-way changes nothing', async () => {
    const store = lmdbStore(join(sandbox().dir, 'store'));
    const failing = store.commit(change({ writes: { a: '1', ['k'.repeat(5000)]: '1' } }));
    await expect(failing).rejects.toMatchObject({ code: 'storage_unavailable' });
    expect(await store.get('a')).toBeUndefined();
    await store.close();
  });

  test('a store of a newer format is refused, and left as it is', async () => {
    const box = sandbox();
    const path = join(box.state, 'store');
    const newer = lmdbStore(path);
    await newer.commit(change({ writes: { format: '{"version":999}' } }));
    await newer.close();
    await expect(startBridge({}, { box })).rejects.toThrow(/format 999.*Upgrade bridged/);
    const after = lmdbStore(path);
    expect(await after.get('format')).toBe('{"version":999}');
    await after.close();
  });

  test('the store of format 1 opens whole', async () => {
    const fixture = join(ROOT, 'test/fixtures/store-format-1');
    const { savedAt, tokens, tasks, outstanding, sessions } = JSON.parse(
      readFileSync(join(fixture, 'expected.json'), 'utf8'),
    );
    const box = sandbox();
    mkdirSync(join(box.state, 'store'), { recursive: true });
    writeFileSync(join(box.state, 'store/data.mdb'), gunzipSync(readFileSync(join(fixture, 'data.mdb.gz'))));
    const clock = jumpingClock();
    clock.jump(savedAt + 20_000 - clock.now());
    const bridge = await startBridge(
      { tiers: { remote: { host: 'attached' }, script: box.scripted('headless') } },
      { box, clock },
    );

    expect((await bridge.get('/tasks')).body.tasks.map((task) => task.task_id)).toEqual(outstanding);
    for (const task of Object.values(tasks)) expect(await bridge.task(task.task_id)).toMatchObject(task);
    for (const session of sessions) expect(await bridge.session(session.session)).toMatchObject(session);
    expect(await bridge.send('puller', 'first', { request_id: 'kept' })).toMatchObject(tasks.replied);

    const worker = bridge.as(tokens.puller);
    expect(await worker.inbox()).toEqual({ task_id: tasks.running.task_id, message: 'in hand' });
    await worker.reply(tasks.running.task_id, 'finished later');
    expect(await worker.inbox()).toEqual({ task_id: tasks.queued.task_id, message: 'waiting\t\u001b é' });
    clock.jump(15 * 60_000);
    await expect.poll(() => bridge.store.get(`task:${tasks.replied.task_id}`)).toBeUndefined();
  });
});
