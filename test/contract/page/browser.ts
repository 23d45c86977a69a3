import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect } from 'vitest';
import which from 'which';
import { suiteNeeding, without } from '../../support/needs.ts';
import { notInstalled } from '../programs.ts';

const PLAYWRIGHT = join(import.meta.dirname, '../programs/node_modules/playwright-core');
const AXE = join(import.meta.dirname, '../programs/node_modules/axe-core/axe.min.js');

export const noBrowser = without('chromium') ?? notInstalled(PLAYWRIGHT);

export const inChromium = (define) => suiteNeeding(noBrowser, 'the web page in Chromium', define);

export const MARKUP = '<img src=x onerror=alert(1)><script>alert(1)<\\script>';

/** Opens a page in real Chromium. `problems` gathers its script errors and what its security policy blocked. */
export async function openPage(box, url, options = {}) {
  const { chromium } = createRequire(import.meta.url)(PLAYWRIGHT);
  const browser = await chromium.launch({ executablePath: which.sync('chromium'), env: box.env });
  box.onCleanup(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1200, height: 800 }, ...options });
  const [problems, requested] = [[], []];
  page.setDefaultTimeout(20_000);
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (message) => /Policy|Trusted/.test(message.text()) && problems.push(message.text()));
  page.on('request', (request) => requested.push(request.url()));
  const response = await page.goto(url);
  const region = (name) => page.getByRole('region', { name, exact: true });
  const textOf = (name) => () => region(name).innerText();
  const button = (name) => page.getByRole('button', { name, exact: true });
  const link = (name) => page.getByRole('link', { name });
  return { browser, page, response, problems, requested, region, textOf, button, link };
}

export const linkOf = async (bridge, query = '') => (await bridge.post('/ui/links')).body.url.replace('#', `${query}#`);

export const visit = async (bridge, query) => openPage(bridge.box, await linkOf(bridge, query));

export const visitTask = (bridge, task) => visit(bridge, `?task=${task.task_id ?? task}`);

/** Checks the page in light and dark, on a desktop and a phone. With SCREENSHOTS set to a folder, it saves each. */
export async function expectPresentable({ page, problems }, name) {
  await page.evaluate(readFileSync(AXE, 'utf8'));
  const grounds = new Set();
  for (const width of [360, 1200]) {
    for (const colorScheme of ['dark', 'light']) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 800 });
      if (process.env.SCREENSHOTS)
        await page.screenshot({
          path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}-${width}.png`),
          fullPage: true,
        });
      const { violations } = await page.evaluate(() => globalThis.axe.run({ resultTypes: ['violations'] }));
      const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
      expect(serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`))).toEqual([]);
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
      grounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
    }
  }
  expect([grounds.size, problems]).toEqual([2, []]);
}

/** Presses Tab until the focus leaves the page, and returns how many stops there were. */
export async function countTabStops(page) {
  await page.getByRole('link', { name: 'Tasks', exact: true }).focus();
  let stops = 0;
  for (; await page.evaluate(() => document.activeElement !== document.body && document.hasFocus()); stops++)
    await page.keyboard.press('Tab');
  return stops;
}
