// A click must never act on something that has only just come under the pointer.
import { expect, test } from 'vitest';
import { bridgeWithTask, startBridge } from '../../support/bridge.ts';
import { script } from '../../support/texts.ts';
import { inChromium, visit, visitTask } from './browser.ts';

/** The page's timers stand still, so that a slow machine cannot make a click late enough to count. */
async function pointAt(page, button) {
  // A trial click would wait for this too, but scrolls to another place each time that it has to try again.
  await expect.poll(() => button.isEnabled()).toBe(true);
  await page.evaluate(() => {
    const real = setTimeout;
    globalThis.setTimeout = (fire, ms) => (ms === 700 ? 0 : real(fire, ms));
  });
  const { x, y, width, height } = await button.boundingBox();
  const spot = [x + width / 2, y + height / 2];
  await page.mouse.move(...spot);
  return {
    click: async (clickCount = 1) => {
      await page.mouse.down({ clickCount });
      await page.mouse.up({ clickCount });
    },
    under: () => page.evaluate(([x, y]) => document.elementFromPoint(x, y).textContent, spot),
  };
}

async function withPermissions(pointsAtFirst = true) {
  const bridge = await startBridge((box) => ({ tiers: { t: box.scripted('headless') } }));
  const ask = (command) =>
    bridge.delegate('t', script(['permission', { kind: 'execute', rawInput: { command } }], ['reply', 'asked']));
  const [first, second] = [await ask('touch first'), await ask('touch second')];
  const opened = await visit(bridge);
  await expect.poll(opened.textOf('Questions')).toMatch(/Run: touch first.*Run: touch second/s);
  const answers = () => opened.requested.filter((url) => url.endsWith('/answer')).map((url) => url.split('/').at(-2));
  const pointer = pointsAtFirst && (await pointAt(opened.page, opened.button('Allow').first()));
  return { ...opened, bridge, ask, first, second, answers, pointer };
}

inChromium(() => {
  test('a double-click on Allow allows only the command that was read', async () => {
    const { textOf, first, answers, pointer, button } = await withPermissions();
    await pointer.click();
    await expect.poll(textOf('Questions')).not.toContain('touch first');
    expect(await pointer.under()).toBe('Allow');
    await pointer.click(2);
    await pointer.click();
    expect([answers(), await button('Allow').count()]).toEqual([[first.task_id], 1]);
  });

  test('a card that arrives goes below the others, and one that slides under the pointer ignores the click', async () => {
    const { bridge, textOf, ask, first, second, answers, pointer, button } = await withPermissions();
    await ask('touch third');
    await expect.poll(textOf('Questions')).toMatch(/Run: touch first.*Run: touch second.*Run: touch third/s);
    await bridge.answer(first, { allow: false });
    await expect.poll(textOf('Questions')).not.toContain('touch first');
    expect(await pointer.under()).toBe('Allow');
    await pointer.click();
    expect(answers()).toEqual([]);

    await button('Always, in this task').first().press('Enter');
    await expect.poll(async () => (await bridge.get(`/history/${second.task_id}`)).body.questions[0].allow).toBe(true);
    expect(answers()).toEqual([second.task_id]);
  });

  test('a card that the browser scrolls under the pointer ignores the click', async () => {
    const { bridge, page, textOf, second, answers, button } = await withPermissions(false);
    // Nothing is left below the cards, so the page must scroll back when one goes.
    await page.locator('.columns').evaluate(({ style }) => style.setProperty('display', 'none'));
    await page.setViewportSize({ width: 1200, height: 120 });
    await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
    const pointer = await pointAt(page, button('Allow').last());
    await bridge.answer(second, { allow: false });
    await expect.poll(textOf('Questions')).not.toContain('touch second');
    expect(await pointer.under()).toBe('Allow');
    await pointer.click();
    expect(answers()).toEqual([]);
  });

  test('Cancel cancels the task that was shown, whatever arrives', async () => {
    const { bridge, id } = await bridgeWithTask();
    const { page, button, textOf, link } = await visitTask(bridge, id);
    const pointer = await pointAt(page, button('Cancel'));
    const other = await bridge.attach();
    const newer = await bridge.queue(other.name, 'a newer task');
    await other.inbox();
    await other.post(`/tasks/${newer}/questions`, { question: 'Here?', wait_s: 0 });
    await link('1 question').waitFor();
    await pointer.click();
    await expect.poll(textOf('Task')).toMatch(/the task.*cancelled/s);
    expect((await bridge.task(newer)).status).toBe('running');
  });
});
