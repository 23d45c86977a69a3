import { expect, test } from 'vitest';
import { edit, LINES, running, sh, startInRepo, writing } from '../../support/folder.ts';
import { countTabStops, expectPresentable, inChromium, MARKUP, visit, visitTask } from './browser.ts';

const PENDING = { apply: false };

inChromium(() => {
  test('it follows a change that is held, applied, undone and discarded elsewhere', async () => {
    const repo = await startInRepo({ files: { 'a.test.js': 'old\n' }, tier: { verify: { command: sh('true') } } });
    const task = await repo.delegate(writing({ 'a.test.js': 'new\n' }));
    const { textOf } = await visitTask(repo.bridge, task);
    await expect.poll(textOf('Changes')).toContain('Held back for a.test.js');
    repo.write({ 'mine.txt': 'new\n' });
    await repo.apply(task);
    await expect.poll(textOf('Changes')).toContain('Applied, but the check is stale');
    await repo.undo(task);
    await repo.discard(task);
    await expect.poll(textOf('Changes')).toContain('Discarded.');
    expect(await textOf('Changes')()).not.toContain(task.changes.branch);
  });

  test('promise 5: it shows each kind of change as text, names a conflict, and applies, undoes and discards', async () => {
    const repo = await startInRepo({ files: { 'a.txt': LINES, gone: 'bye\n', old: 'moves\n', tool: 'x\n' } });
    const steps = `${edit('5', 'five')}; rm gone; mv old 'né w'; chmod +x tool; printf '\\0\\1' >blob`;
    const task = await repo.delegate(
      running(steps, ['write', { [MARKUP]: `${MARKUP}\n-- x\n${'long '.repeat(40)}` }]),
      PENDING,
    );
    const opened = await visit(repo.bridge);
    const { page, region, textOf, button } = opened;
    await region('Pending changes').getByRole('link').click();
    await expect
      .poll(() => page.locator('summary .title').allInnerTexts())
      .toEqual([MARKUP, 'a.txt', 'blob', 'gone', 'old → né w', 'tool']);
    const line = async (kind) =>
      (await page.locator(kind).allInnerTexts()).map((text) => text.trim().replace(/\s+/g, ' '));
    expect(await line('.removed')).toEqual(['5 -5', '1 -bye']);
    expect(await line('.added')).toEqual([`1 +${MARKUP}`, '2 +-- x', expect.stringContaining('long'), '5 +five']);
    expect(await textOf('Changes')()).toContain('mode 100644 → 100755');
    expect(await page.locator('main img, main script').count()).toBe(0);
    await expectPresentable(opened, 'diff');

    repo.write({ 'a.txt': LINES.replace('5', 'mine') });
    await button('Apply').click();
    expect(await page.getByRole('alert').getByRole('listitem').innerText()).toBe('a.txt');
    repo.write({ 'a.txt': LINES });
    await button('Apply').click();
    await button('Undo').waitFor();
    expect(repo.read('a.txt')).toContain('five');
    await button('Undo').click();
    await button('Discard').click();
    expect(repo.read('a.txt')).toBe(LINES);
    await button('Yes, discard').click();
    await expect.poll(textOf('Changes')).toContain('Discarded.');
    expect(repo.git('for-each-ref')).not.toContain(task.changes.branch);
  });

  test('of 500 files and 20,000 lines it renders only what is open, and any of them can be opened', async () => {
    const repo = await startInRepo({ tier: { verify: { command: sh('false'), max_revisions: 0 } } });
    const task = await repo.delegate(running('for n in $(seq 100 598); do seq 40 >f$n; done; seq 20000 >z'));
    const { page, button } = await visitTask(repo.bridge, task);
    await expect.poll(() => page.locator('summary').count()).toBe(500);
    expect(await page.locator('.diff-line').count()).toBe(1000);
    expect(await countTabStops(page)).toBeLessThan(12);
    await page.locator('summary').first().focus();
    for (const key of ['End', 'Enter']) await page.keyboard.press(key);
    await button('Show more (19,000 lines left)').click();
    await expect.poll(() => page.locator('.diff-line').count()).toBe(3000);
    await button('Apply anyway').click();
    await button('Undo').waitFor();
    expect(repo.read('z')).toContain('20000');
  });
});
