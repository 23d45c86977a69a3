import { expect, onTestFinished, test, vi } from 'vitest';
import { listIndex } from '../../src/core/ports/store.ts';

export const change = ({ expected = {}, writes = {}, indexes = [] }) => ({
  expected: new Map(Object.entries(expected)),
  writes: new Map(Object.entries(writes)),
  indexes,
});

/** What every store must do. */
export function storeSuite(open) {
  async function fresh() {
    const store = await open();
    onTestFinished(() => store.close());
    return store;
  }

  test('values come back exactly', async () => {
    const store = await fresh();
    const values = ['123', 'true', 'null', '"q"', '{"constructor":{"prototype":1}}', 'é👩‍👧', 'x'.repeat(5_000_000)];
    await store.commit(change({ writes: Object.fromEntries(values.map((value, index) => [`a:${index}`, value])) }));
    expect(await Promise.all(values.map((_, index) => store.get(`a:${index}`)))).toEqual(values);
    expect(await store.get('a')).toBeUndefined();
  });

  test('the feed holds the events of the commits that applied, and says when a reader has missed some', async () => {
    const store = await fresh();
    const { cursor } = await store.feed(undefined, 0);
    const wake = vi.fn();
    store.watch('feed', wake);
    await store.commit({ ...change({ writes: { a: '1' } }), events: ['one', 'two'] });
    await store.commit({ ...change({ expected: { a: '0' } }), events: ['never'] });
    await expect.poll(() => wake).toHaveBeenCalled();
    const first = await store.feed(cursor, 1);
    expect(first).toMatchObject({ events: [{ id: first.cursor, data: 'one' }], missed: false });
    expect(await store.feed(first.cursor, 9)).toMatchObject({ events: [{ data: 'two' }] });
    expect(await store.feed('nonsense', 9)).toMatchObject({ events: [], missed: true });

    for (const count of [12_000, 1]) await store.commit({ ...change({}), events: Array(count).fill('more') });
    expect(await store.feed(cursor, 9)).toEqual({ ...(await store.feed(undefined, 0)), missed: true });
  });

  test('a commit applies all of its changes or none', async () => {
    const store = await fresh();
    await store.commit(change({ writes: { a: '1', b: '1' } }));
    const changes = { writes: { a: '2', b: undefined }, indexes: [{ index: 'i', entry: 'e', present: true }] };
    const state = async () => [await store.get('a'), await store.get('b'), await store.list('i', 9)];
    for (const expected of [{ a: '0' }, { a: '1', b: undefined }, { a: '1', c: '1' }]) {
      expect(await store.commit(change({ expected, ...changes }))).toBe(false);
    }
    expect(await state()).toEqual(['1', '1', []]);
    expect(await store.commit(change({ expected: { a: '1', c: undefined }, ...changes }))).toBe(true);
    expect(await state()).toEqual(['2', undefined, ['e']]);
  });

  test('racing commits have one winner', async () => {
    const store = await fresh();
    const race = Array.from({ length: 100 }, (_, index) =>
      store.commit(change({ expected: { a: undefined }, writes: { a: `${index}` } })),
    );
    const won = await Promise.all(race);
    expect(won.filter(Boolean)).toHaveLength(1);
    expect(await store.get('a')).toBe(`${won.indexOf(true)}`);
  });

  test('an index is a sorted set of its own', async () => {
    const store = await fresh();
    const entries = (index, present, ...all) => all.map((entry) => ({ index, entry, present }));
    await store.commit(
      change({ indexes: [...entries('i', true, '2 b', '10 z', '2 a', '3', '3'), ...entries('i2', true, '0')] }),
    );
    await store.commit(change({ indexes: entries('i', false, '2 b', 'absent') }));
    expect([await store.list('i', 9), await store.list('i', 2), await store.list('none', 9)]).toEqual([
      ['10 z', '2 a', '3'],
      ['10 z', '2 a'],
      [],
    ]);
  });

  test('an index is listed from a cursor, which need not be one of its entries', async () => {
    const store = await fresh();
    const entries = ['a', 'b', 'b 1', 'c', 'd'].map((entry) => ({ index: 'i', entry, present: true }));
    await store.commit(change({ indexes: [...entries, { index: 'j', entry: 'z', present: true }] }));
    for (const one of [store, { ...store, listAfter: undefined }]) {
      const pages = [
        [undefined, 2],
        ['b', 2],
        ['bb', 9],
        ['c', 1],
        ['d', 9],
      ].map((page) => listIndex(one, 'i', ...page));
      expect(await Promise.all(pages)).toEqual([['a', 'b'], ['b 1', 'c'], ['c', 'd'], ['d'], []]);
    }
  });

  test('a watcher is woken once the change can be read, and not after it has left', async () => {
    const store = await fresh();
    // A store may wake everybody as it begins to listen.
    await Promise.all([
      new Promise((wake) => store.watch('first', wake)),
      store.commit(change({ writes: { first: '' } })),
    ]);
    const seen = [];
    const [onIndex, onOther, onLeft] = [vi.fn(), vi.fn(), vi.fn()];
    store.watch('a', async () => seen.push(await store.get('a')));
    store.watch('i', onIndex);
    store.watch('other', onOther);
    store.watch('a', onLeft)();
    await store.commit(change({ writes: { a: '1' }, indexes: [{ index: 'i', entry: 'e', present: true }] }));
    await expect.poll(() => [seen, onIndex.mock.calls.length]).toEqual([['1'], 1]);
    expect([onOther.mock.calls, onLeft.mock.calls]).toEqual([[], []]);
  });
}
