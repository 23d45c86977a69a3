import { expect, test } from 'vitest';
import { sh, startInRepo, writing } from '../support/folder.ts';
import { suiteNeeding } from '../support/needs.ts';
import { noBrowser, openPage } from './browser.ts';

suiteNeeding(noBrowser, 'the web page in Chromium', () => {
  test('it follows a change that is held, applied, undone and discarded elsewhere', async () => {
    const repo = await startInRepo({ files: { 'a.test.js': 'old\n' }, tier: { verify: { command: sh('true') } } });
    const task = await repo.delegate(writing({ 'a.test.js': 'new\n' }));
    const { textOf } = await openPage(repo.box, (await repo.bridge.post('/ui/links')).body.url);
    await expect.poll(textOf('Task')).toContain('Held back for a.test.js');
    repo.write({ 'mine.txt': 'new\n' });
    await repo.apply(task);
    await expect.poll(textOf('Task')).toContain('Applied, but the check is stale');
    await repo.undo(task);
    await repo.discard(task);
    await expect.poll(textOf('Task')).toContain('Discarded.');
    expect(await textOf('Task')()).not.toContain(task.changes.branch);
  });
});
