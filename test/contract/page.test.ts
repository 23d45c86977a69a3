import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bridgeWithTask, startBridge } from '../support/bridge.ts';
import { chatModelIn, replying } from '../support/chat-model.ts';
import { suiteNeeding } from '../support/needs.ts';
import { repoIn } from '../support/repo.ts';
import { OWNER_TOKEN, sandbox } from '../support/sandbox.ts';
import { noBrowser, openPage } from './browser.ts';

const linkOf = async (bridge) => (await bridge.post('/ui/links')).body.url;

function* work(task) {
  if (task.startsWith('Fix')) {
    yield { text: 'The window is compared with the wrong bound.', tool: 'read_file', input: { path: 'src/rate.js' } };
    yield { tool: 'bridge_delegate', input: { target: 'reader', task: 'Find every caller of allow().' } };
    yield { tool: 'edit_file', input: { path: 'src/rate.js', old: '<=', new: '<' } };
    yield replying('allow() let one request too many through. It now stops at the limit.');
  } else if (task.startsWith('Find')) yield replying('src/server.js');
  else {
    const { answer } = JSON.parse(
      yield { tool: 'bridge_ask', input: { question: 'Should the limit be for each user, or for each address?' } },
    );
    yield { tool: 'run_command', input: { command: ['touch', 'made'] } };
    yield replying(`Done ${answer}.`);
  }
}

suiteNeeding(noBrowser, 'the web page in Chromium', () => {
  test('a tab holds one connection open while it is in view, and none otherwise', async () => {
    const { bridge, worker, id } = await bridgeWithTask();
    const { page } = await openPage(bridge.box, await linkOf(bridge));
    await page.getByText('the task').first().click();
    await worker.post(`/tasks/${id}/activity`, { entries: [{ kind: 'text', text: 'said just now' }] });
    await page.getByText('said just now').waitFor();
    await expect.poll(() => bridge.metric('open_waits')).toBe(1);
    await page.evaluate(() => {
      Object.defineProperty(document, 'hidden', { value: true });
      document.dispatchEvent(new Event('visibilitychange'));
    });
    await expect.poll(() => bridge.metric('open_waits')).toBe(0);
  });

  test('it shows the work, and a keyboard sends a task and answers it', async () => {
    const box = sandbox();
    repoIn(box, { 'src/rate.js': 'export const allow = (count) => count <= 10;\n' });
    const { url } = await chatModelIn(box, work);
    const verify = { command: ['sh', '-c', 'echo 12 tests passed'] };
    const coder = {
      agent: 'builtin',
      base_url: url,
      model: 'some-coder',
      delegates_to: ['reader'],
      isolation: 'worktree',
      verify,
      allow_commands: [['ls']],
    };
    const bridge = await startBridge(
      { tiers: { coder, reader: { agent: 'builtin', base_url: url, model: 'some-small-model' } } },
      { box },
    );
    const { page, textOf, problems, requested, response } = await openPage(box, await linkOf(bridge));
    await expect.poll(textOf('Tasks')).toContain('No tasks yet');
    await bridge.delegate('coder', 'Fix the failing rate limit test.');
    await expect
      .poll(textOf('Task'))
      .toMatch(/stops at the limit.*\+1 −1 src\/rate.js.*12 tests passed.*wrong bound.*edit_file src\/rate.js/s);
    expect(await page.locator('.depth-1').innerText()).toContain('Find every caller');
    await expect.poll(textOf('Usage')).toMatch(/coder\tsome-coder at 127.0.0.1:\d+\t1\t4\t40\t8/);

    await page.getByLabel('The task').focus();
    await page.keyboard.type('Add a limit to the login route.');
    for (const key of ['Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
    await expect.poll(textOf('Questions')).toContain('for each address?');
    expect([await page.locator('section h2').first().textContent(), await page.title()]).toEqual([
      'Questions',
      '(1) bridged',
    ]);
    await expect.poll(textOf('Workers')).toMatch(/coder\tsome-coder at .*busy/);

    await page.getByRole('button', { name: /Fix the failing/ }).press('Enter');
    await expect.poll(textOf('Task')).toMatch(/12 tests passed.*validating/s);
    const grounds = new Set();
    for (const [colorScheme, width] of [
      ['light', 1200],
      ['dark', 1200],
      ['light', 360],
      ['dark', 360],
    ]) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 800 });
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
      grounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
      if (process.env.SCREENSHOTS)
        await page.screenshot({ path: join(process.env.SCREENSHOTS, `${colorScheme}-${width}.png`), fullPage: true });
    }
    expect(grounds.size).toBe(2);

    await page.getByLabel('Your answer').fill('for each user');
    await page.keyboard.press('Control+Enter');
    await expect.poll(textOf('Questions')).toContain('Run: ');
    await page.getByRole('button', { name: 'Allow', exact: true }).press('Enter');
    await page.getByRole('button', { name: /Add a limit/ }).press('Enter');
    await expect.poll(textOf('Task')).toMatch(/Done for each user.*made/s);
    expect(response.headers()['content-security-policy']).toMatch(/^default-src 'none'(?!.*unsafe)/);
    expect([problems, requested.filter((one) => !one.startsWith(bridge.url()) || one.includes(OWNER_TOKEN))]).toEqual([
      [],
      [],
    ]);
  });

  test('promise 5: text stays text; a link works once; the page outlives a restart, and cancels a task', async () => {
    const { bridge, worker, id } = await bridgeWithTask({ storage: { url: 'lmdb' } });
    const link = await linkOf(bridge);
    const { browser, page, textOf, problems } = await openPage(bridge.box, link);
    const markup = '<img src=x onerror=alert(1)><script>alert(1)</script>';
    await worker.post(`/tasks/${id}/activity`, { entries: [{ kind: 'text', text: markup }] });
    await worker.post(`/tasks/${id}/questions`, { question: `${'x'.repeat(600)}${markup}`, wait_s: 0 });
    for (const region of ['Task', 'Questions']) await expect.poll(textOf(region)).toContain(markup);
    expect([await page.locator('main img, main script').count(), page.url()]).toEqual([0, `${bridge.url()}/ui`]);

    const other = await browser.newPage();
    await other.goto(link);
    await expect.poll(() => other.locator('body').innerText()).toContain('Run bridged ui');
    await other.close();

    const status = () => page.getByRole('status').innerText();
    await bridge.restart({ meanwhile: () => expect.poll(status).toBe('offline') });
    await expect.poll(status).toBe('live');
    await page.reload();
    await page.getByRole('button', { name: 'Cancel' }).press('Enter');
    await expect.poll(textOf('Tasks')).toContain('cancelled');
    expect([(await bridge.get('/tasks')).body.tasks.length, problems]).toEqual([1, []]);
  });
});
