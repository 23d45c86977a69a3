import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startBridge } from '../../support/bridge.ts';
import { storeWithTasks } from '../../support/many-tasks.ts';
import { sandbox } from '../../support/sandbox.ts';
import { countTabStops, expectPresentable, inChromium, visit } from './browser.ts';

const COUNT = process.env.BRIDGED_LONG === '1' ? 100_000 : 300;

inChromium(() => {
  test(`among ${COUNT} finished tasks the running ones are in view, and a keyboard finds any`, async () => {
    const box = sandbox();
    const tiers = { remote: { host: 'attached' }, says: { host: 'attached' } };
    await storeWithTasks(join(box.state, 'store'), COUNT);
    const bridge = await startBridge({ tiers, storage: { url: 'lmdb' } }, { box });
    let worker;
    for (let at = 0; at < 8; at++) {
      worker = await bridge.attach();
      await bridge.queue(worker.name, `open ${at}`);
      await worker.inbox();
    }
    const opened = await visit(bridge);
    const { page, region, textOf, link } = opened;
    await expect.poll(() => region('Running').getByRole('link').count()).toBe(8);
    const { y, height } = await region('Running').boundingBox();
    expect(y + height).toBeLessThan(800);
    await expect.poll(textOf('Finished')).toContain(`job ${COUNT - 1}.`);
    expect(await countTabStops(page)).toBeLessThan(12);

    await link('History').press('Enter');
    const rows = () => region('History').locator('.title').allInnerTexts();
    await expect.poll(rows).toHaveLength(50);
    expect(await countTabStops(page)).toBeLessThan(12);
    await page.getByLabel('Status').selectOption('running');
    await expect.poll(rows).toHaveLength(8);
    await page.getByLabel('Status').selectOption('');
    await page.getByLabel('Tier').selectOption('says');
    await expect.poll(async () => (await rows())[0]).toBe(`job ${COUNT - 1}.`);
    await link('Older').press('Enter');
    await expect.poll(async () => (await rows())[0]).toBe(`job ${COUNT - 51}.`);
    await link(`job ${COUNT - 51}.`).focus();
    for (const key of ['End', 'ArrowUp', 'Enter']) await page.keyboard.press(key);
    await expect.poll(textOf('Request')).toContain(`job ${COUNT - 99}.`);
    await page.goBack();
    await page.reload();
    await expect.poll(async () => (await rows())[0]).toBe(`job ${COUNT - 51}.`);

    await page.getByLabel('Search').fill(`JOB ${COUNT / 100}0.`);
    await page.keyboard.press('Enter');
    await expect.poll(rows, { timeout: 60_000 }).toContain(`job ${COUNT / 100}0.`);
    await expectPresentable(opened, 'history');
  }, 600_000);
});
