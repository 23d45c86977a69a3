import { expect, test } from 'vitest';
import { bridgeWithTask } from '../../support/bridge.ts';
import { serve, writeConfig } from '../../support/process.ts';
import { sandbox } from '../../support/sandbox.ts';
import { inChromium, linkOf, openPage, visit, visitTask } from './browser.ts';

const titles = async (bridge) => (await bridge.get('/history')).body.tasks.map(({ title }) => title);

inChromium(() => {
  test('a task whose answer was lost is made once, even after a reload, and the same words later make another', async () => {
    const { bridge } = await bridgeWithTask();
    const { page, button, textOf } = await visit(bridge);
    await page.route('**/messages', (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await page.getByLabel('The task').fill('once');
    await button('Send').click();
    await expect.poll(textOf('New task')).toContain('did not answer');
    await page.reload();
    await button('Send').click();
    await expect.poll(textOf('Request')).toContain('once');
    expect(await titles(bridge)).toEqual(['once', 'the task']);

    await page.goBack();
    expect(await page.getByLabel('The task').inputValue()).toBe('');
    await page.getByLabel('The task').fill('once');
    await button('Send').click();
    await expect.poll(() => titles(bridge)).toEqual(['once', 'once', 'the task']);
  });

  test('while the daemon is stopped it says what to do, and afterwards it shows what ended meanwhile', async () => {
    const { bridge, id } = await bridgeWithTask({ storage: { url: 'lmdb' } }, { timeout_s: 30 });
    const { page, textOf } = await visitTask(bridge, id);
    await expect.poll(textOf('Task')).toContain('running');
    await bridge.restart({
      async meanwhile() {
        await expect.poll(() => page.getByRole('alert').innerText()).toMatch(/not running. Run bridged ui/);
        expect(await page.getByRole('status').innerText()).toBe('offline');
        bridge.clock.jump(60_000);
      },
    });
    await expect.poll(textOf('Result')).toContain('deadline_exceeded');
    await expect.poll(() => page.getByRole('status').innerText()).toBe('live');
    expect(await page.getByRole('alert').count()).toBe(0);
  });

  test('a frozen daemon is said not to answer, the text is kept, and sending it again makes one task', async () => {
    const box = sandbox();
    writeConfig(box, { tiers: { t: box.scripted('headless') } });
    const daemon = await serve(box);
    const { page, button, textOf } = await openPage(box, await linkOf(daemon));
    await page.getByLabel('The task').fill('keep me');
    daemon.child.kill('SIGSTOP');
    try {
      await button('Send').click();
      await expect.poll(() => page.getByRole('status').innerText()).toBe('not answering');
      await expect.poll(textOf('New task')).toContain('did not answer');
      expect(await page.getByLabel('The task').inputValue()).toBe('keep me');
    } finally {
      daemon.child.kill('SIGCONT');
    }
    await button('Send').click();
    await expect.poll(textOf('Result')).toContain('keep me');
    expect(await titles(daemon)).toEqual(['keep me']);
  });
});
