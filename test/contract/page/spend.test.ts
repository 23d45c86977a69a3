import { expect, test } from 'vitest';
import { startBridge } from '../../support/bridge.ts';
import { chatModelIn, replying } from '../../support/chat-model.ts';
import { proxiedBridge, refusing } from '../../support/proxied.ts';
import { sandbox } from '../../support/sandbox.ts';
import { expectPresentable, inChromium, visit } from './browser.ts';

const DAY = 86_400_000;

inChromium(() => {
  test("it plots each day by tier, with today's budgets and each tier's pass rate", async () => {
    const box = sandbox();
    const { url } = await chatModelIn(box, function* (task) {
      yield task === 'fail' ? { tool: 'bridge_reply', input: { result: 'no', status: 'failed' } } : replying('yes');
    });
    const tier = (input, budget) => ({
      agent: 'builtin',
      base_url: url,
      model: 'm',
      price: { input, output: 0 },
      budget,
    });
    const tiers = { cheap: tier(10_000, { day_usd: 2, day_tokens: 1000 }), strong: tier(50_000) };
    const bridge = await startBridge({ tiers }, { box });
    const idle = () => expect.poll(async () => (await bridge.get('/workers')).body.sessions).toEqual([]);
    for (const task of ['pass', 'fail']) await bridge.delegate('cheap', task);
    await idle();
    bridge.clock.jump(3 * DAY);
    for (const name of ['cheap', 'strong']) await bridge.delegate(name, 'pass');
    await idle();

    const opened = await visit(bridge, '?view=spend');
    const { page, textOf } = opened;
    await expect
      .poll(textOf('Today (UTC)'))
      .toMatch(/cheap\n\$0.10 of \$2.00\n12 of 1,000 tokens\nstrong\n\$0.50, with no limit/);
    expect(await textOf('Pass rate')()).toMatch(/cheap\n67% of 3 tasks.*strong\n100% of 1 task/s);
    const bars = await page
      .getByRole('img', { name: /^Cost/ })
      .locator('i')
      .evaluateAll((all) => all.map(({ title, offsetHeight }) => [title.slice(12), Math.round(offsetHeight / 26.3)]));
    expect(bars).toEqual([
      ['cheap: $0.20', 2],
      ['cheap: $0.10', 1],
      ['strong: $0.50', 5],
    ]);
    expect(await textOf('Totals')()).toMatch(/cheap\tm at 127.0.0.1:\d+\t3\t2\t/);
    await expectPresentable(opened, 'spend');
  });

  test('a task that waits on its gateway says why, in the list and on its page', async () => {
    const { bridge, ask } = await proxiedBridge(refusing(429, 'Slow down', { 'retry-after': '120' }));
    void ask().catch(() => {});
    const { textOf, region } = await visit(bridge);
    await expect.poll(textOf('Running')).toMatch(/Waiting for its model.*429: Slow down/);
    await region('Running').getByRole('link').click();
    await expect.poll(textOf('Task')).toMatch(/Waiting for its model.*429: Slow down/);
  });
});
