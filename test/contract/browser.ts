import { createRequire } from 'node:module';
import { join } from 'node:path';
import which from 'which';
import { without } from '../support/needs.ts';
import { notInstalled } from './programs.ts';

const PLAYWRIGHT = join(import.meta.dirname, 'programs/node_modules/playwright-core');

export const noBrowser = without('chromium') ?? notInstalled(PLAYWRIGHT);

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
  const textOf = (name) => () => page.getByRole('region', { name, exact: true }).innerText();
  return { browser, page, response, problems, requested, textOf };
}
