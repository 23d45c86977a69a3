import { expect, test } from 'vitest';
import { bridgeWithTask } from '../../support/bridge.ts';
import { applying, sh, startInRepo, writing } from '../../support/folder.ts';
import { commandLine } from '../../support/process.ts';
import { sandbox } from '../../support/sandbox.ts';
import { script } from '../../support/texts.ts';
import { expectPresentable, inChromium, openPage, visitTask } from './browser.ts';

const HOUR = 3_600_000;

inChromium(() => {
  test('it shows every attempt and every check, also after a reload and once the task has expired', async () => {
    const box = sandbox();
    const verify = { command: sh('cat says; test -e right'), max_revisions: 1 };
    const mends = script(
      ['write', { right: '', says: 'third output\n' }],
      ['cite', [{ path: 'says', lines: '1', note: 'here' }]],
    );
    const strong = applying(box, { verify, env: { DOES: mends } });
    const repo = await startInRepo({ box, tier: { verify, escalate_to: 'strong' }, settings: { tiers: { strong } } });
    const tries = ['first', 'second'].flatMap((word) => [
      ['write', { says: `${word} output\n` }],
      ['reply', word],
    ]);
    const task = await repo.delegate(script(...tries), { apply: false });
    await repo.idle();
    repo.bridge.clock.jump(12 * HOUR);
    await expect.poll(async () => (await repo.bridge.get(`/tasks/${task.task_id}`)).status).toBe(404);

    const cli = commandLine(box, { env: { BRIDGED_URL: repo.bridge.url() } });
    const opened = await openPage(box, (await cli.json(['ui', task.task_id.slice(0, 8)])).url);
    await opened.region('Checks').waitFor();
    await opened.page.reload();
    await expect
      .poll(opened.textOf('Checks'))
      .toMatch(/failed.* · t\n+first output.*failed.*revision 1.*second output.*passed.*strong\n+third output/s);
    expect(await opened.textOf('Earlier attempts')()).toMatch(/t verification_failed.*Its changes are on/s);
    expect(await opened.textOf('Result')()).toMatch(/cited.*says:1 · here\n+third output/s);
    expect(await opened.textOf('Changes')()).toContain(task.changes.branch);
    await expectPresentable(opened, 'attempts');
  });

  test('it follows up a task, and Back leads to the first, which now lists its follow-up', async () => {
    const repo = await startInRepo();
    const first = await repo.delegate(writing({ one: '1\n' }), { apply: false });
    const { page, button, textOf } = await visitTask(repo.bridge, first);
    await page.getByLabel('The follow-up').fill(writing({ two: '2\n' }));
    await button('Follow up').click();
    await expect.poll(textOf('Earlier tasks')).toContain(`Follows up ${first.task_id.slice(0, 8)}`);
    await expect.poll(textOf('Changes')).toMatch(/one.*two/s);
    await page.goBack();
    await expect.poll(textOf('Follow-ups')).toContain('two');
    expect(await textOf('Changes')()).toContain('Moved to the follow-up');
  });

  test('it steers a task, and a long result scrolls by the keyboard', async () => {
    const { bridge, worker, id } = await bridgeWithTask();
    const { page, button, textOf, region } = await visitTask(bridge, id);
    await page.getByLabel('A message for the worker').fill('Use tabs.');
    await button('Steer').click();
    await expect.poll(textOf('Request')).toMatch(/not seen by the worker\n+Use tabs/);
    expect((await worker.task(id)).news).toContain('Use tabs.');
    await expect.poll(textOf('Request')).toMatch(/Added later\n+Use tabs/);

    await page.getByLabel('A message for the worker').fill('Half a thought');
    await worker.reply(id, 'line\n'.repeat(500));
    expect(await page.getByLabel('The follow-up').inputValue()).toBe('Half a thought');
    const box = region('Result').locator('pre');
    await expect.poll(() => box.getAttribute('tabindex')).toBe('0');
    await page.getByRole('link', { name: 'Spend' }).focus();
    for (const key of ['Tab', 'End']) await page.keyboard.press(key);
    await expect.poll(() => box.evaluate(({ scrollTop }) => scrollTop)).toBeGreaterThan(1000);
  });
});
