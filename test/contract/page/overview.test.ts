import { expect, test } from 'vitest';
import { bridgeWithTask, startBridge } from '../../support/bridge.ts';
import { chatModelIn, replying } from '../../support/chat-model.ts';
import { repoIn } from '../../support/repo.ts';
import { OWNER_TOKEN, sandbox } from '../../support/sandbox.ts';
import { expectPresentable, inChromium, linkOf, MARKUP, openPage, visit, visitTask } from './browser.ts';

const RATE =
  'const LIMIT = 10;\n\n/** Whether one more request fits in this minute. */\nexport const allow = (count) => count <= LIMIT;\n';

function* work(task) {
  if (task.includes('Fix')) {
    yield { text: 'The window is compared with the wrong bound.', tool: 'read_file', input: { path: 'src/rate.js' } };
    yield { tool: 'bridge_delegate', input: { target: 'reader', task: 'Find every caller of allow().' } };
    yield { tool: 'edit_file', input: { path: 'src/rate.js', old: '<=', new: '<' } };
    yield { text: 'That is all.', ...replying('allow() let one request too many through. It now stops at the limit.') };
  } else if (task.startsWith('Find')) yield { text: 'I have looked.', ...replying('src/server.js') };
  else {
    const { answer } = JSON.parse(
      yield { tool: 'bridge_ask', input: { question: 'Should the limit be for each user, or for each address?' } },
    );
    yield { tool: 'run_command', input: { command: ['touch', 'made'] } };
    yield replying(`Done ${answer}.`);
  }
}

inChromium(() => {
  test('it shows the work, and a keyboard sends a task and answers it', async () => {
    const box = sandbox();
    repoIn(box, { 'src/rate.js': RATE });
    const { url } = await chatModelIn(box, work);
    const model = { agent: 'builtin', base_url: url, price: { input: 30, output: 120 } };
    const coder = {
      ...model,
      model: 'some-coder',
      delegates_to: ['reader'],
      isolation: 'worktree',
      verify: { command: ['echo', '12 tests passed'] },
      allow_commands: [['ls']],
    };
    const tiers = { coder, reader: { ...model, model: 'some-small-model' } };
    const bridge = await startBridge({ tiers, default_tier: 'coder' }, { box });
    const opened = await visit(bridge);
    const { page, textOf, link, button, requested, response } = opened;
    await expect.poll(textOf('Finished')).toContain('No task has ended yet');
    await bridge.delegate('coder', 'Fix the failing rate limit test.', { context: [{ path: 'src/rate.js:4' }] });
    await expect.poll(textOf('Pending changes')).toContain('Fix the failing');
    await expect.poll(() => page.locator('.depth-1').innerText()).toContain('Find every caller');

    await page.getByLabel('The task').focus();
    await page.keyboard.type('Add a limit to the login route.');
    for (const key of ['Tab', 'Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
    await expect.poll(textOf('Request')).toContain('Add a limit');
    await page.goBack();
    await expect.poll(textOf('Questions')).toContain('for each address?');
    expect([await page.locator('section h2').first().textContent(), await page.title()]).toEqual([
      'Questions',
      '(1) bridged',
    ]);
    await expect.poll(textOf('Workers')).toMatch(/busy.*coder · some-coder at /s);
    await expectPresentable(opened, 'tasks');

    await link(/Fix the failing/)
      .first()
      .press('Enter');
    await expect.poll(textOf('Request')).toMatch(/src\/rate.js \(lines 4\).*Fix the failing/s);
    await expect.poll(textOf('Changes')).toContain('+export const allow = (count) => count < LIMIT;');
    await expect.poll(textOf('Cost')).toMatch(/\$0\.00\d+\s+Its children cost \$.*tokens in/s);
    await expect
      .poll(textOf('Activity'))
      .toMatch(/wrong bound.*edit_file.*That is all.*bridge_reply.*validating.*done/s);
    await expectPresentable(opened, 'task');
    await link(/Find every caller/).press('Enter');
    await expect.poll(textOf('Activity')).toMatch(/running.*I have looked.*bridge_reply.*done/s);
    await expect.poll(textOf('Earlier tasks')).toContain('Delegated by');

    await link('1 question').press('Enter');
    await page.getByLabel('Your answer').fill('for each user');
    await page.keyboard.press('Control+Enter');
    await button('Allow').press('Enter');
    await link(/done Add a limit/)
      .first()
      .press('Enter');
    await expect.poll(textOf('Result')).toContain('Done for each user');
    expect(await textOf('Request')()).toMatch(/each address\?.*for each user.*'touch' 'made'.*Allowed/s);
    expect(response.headers()['content-security-policy']).toMatch(/^default-src 'none'(?!.*unsafe)/);
    expect(requested.filter((one) => !one.startsWith(bridge.url()) || one.includes(OWNER_TOKEN))).toEqual([]);
  });

  test('a tab holds one connection open while it is in view, and none otherwise', async () => {
    const { bridge, worker, id } = await bridgeWithTask();
    const { page } = await visitTask(bridge, id);
    await worker.post(`/tasks/${id}/activity`, { entries: [{ kind: 'text', text: 'said just now' }] });
    await page.getByText('said just now').waitFor();
    await expect.poll(() => bridge.metric('open_waits')).toBe(1);
    await page.evaluate(() => {
      Object.defineProperty(document, 'hidden', { value: true });
      document.dispatchEvent(new Event('visibilitychange'));
    });
    await expect.poll(() => bridge.metric('open_waits')).toBe(0);
  });

  test('promise 5: text stays text; a link works once; looking at a task does not read it', async () => {
    const { bridge, worker, id } = await bridgeWithTask();
    const link = await linkOf(bridge, `?task=${id}`);
    const { browser, page, textOf, problems } = await openPage(bridge.box, link);
    await worker.post(`/tasks/${id}/activity`, { entries: [{ kind: 'text', text: MARKUP }] });
    await worker.post(`/tasks/${id}/questions`, { question: `${'x'.repeat(600)}${MARKUP}`, wait_s: 0 });
    for (const region of ['Activity', 'Questions']) await expect.poll(textOf(region)).toContain(MARKUP);
    await worker.reply(id, MARKUP, { data: { key: '<b>bold</b>' } });
    await expect.poll(textOf('Result')).toContain(MARKUP);
    expect(await textOf('Result')()).toContain('"key": "<b>bold</b>"');
    expect([await page.locator('main img, main script, pre b').count(), page.url()]).toEqual([0, link.split('#')[0]]);

    const other = await browser.newPage();
    await other.goto(link);
    await expect.poll(() => other.locator('body').innerText()).toContain('Run bridged ui');
    expect([(await bridge.get('/tasks')).body.tasks.length, problems]).toEqual([1, []]);
  });

  test('the default tier is chosen, blank text is not sent, a tier that needs context gets it, and long names wrap', async () => {
    const box = sandbox();
    repoIn(box, { 'a.txt': '1\n2\n3\n' });
    const long = 'WIDE_'.repeat(8);
    const tiers = { a: box.scripted('headless'), [long]: box.scripted('headless', { requires_context: true }) };
    const bridge = await startBridge({ tiers, default_tier: long }, { box });
    const opened = await visit(bridge);
    const { page, textOf, button, link } = opened;
    expect(await page.getByLabel('To', { exact: true }).inputValue()).toBe(`tier ${long}`);
    for (const [task, files] of [
      ['Read it.', ' \n'],
      [' \n', 'missing.txt'],
    ]) {
      await page.getByLabel('Files to read first').fill(files);
      await page.getByLabel('The task').fill(task);
      await page.keyboard.press('Control+Enter');
      expect(await button('Send').isDisabled()).toBe(true);
    }
    await page.getByLabel('The task').fill('Read it.');
    await button('Send').click();
    await expect.poll(textOf('New task')).toContain('missing.txt');
    await page.getByLabel('Files to read first').fill(' a.txt:1-2\n\n');
    await button('Send').click();
    await expect.poll(textOf('Result')).toMatch(/a.txt \(lines 1-2\).*Read it/s);
    expect((await bridge.get('/history')).body.tasks).toHaveLength(1);
    await expectPresentable(opened, 'long-task');
    await bridge.spawn(long);
    await link('Tasks').first().click();
    await expect.poll(textOf('Workers')).toContain(long);
    await expectPresentable(opened, 'long-tasks');
  });
});
