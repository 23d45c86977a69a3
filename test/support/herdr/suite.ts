import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { refusal } from '../client.ts';
import { hostSuite } from '../host-suite.ts';
import { isRunning, sandbox } from '../sandbox.ts';
import { herdrError, inHerdr } from './bridge.ts';
import { faultSuite } from './fault-suite.ts';
import { startHerdr } from './server.ts';
import { exchange } from './wire.ts';

/** A worker is shown as blocked only after several tries to prompt it, so this skips the pauses between them. */
async function becomesBlocked(bridge, session) {
  const stateLater = async () => {
    bridge.clock.jump(500);
    return (await bridge.session(session)).state;
  };
  await expect.poll(stateLater).toBe('blocked');
}

/** All that is asked of herdr as a host. With no `protocol`, it runs against the real one. */
export function herdrSuite(protocol) {
  const start = (...options) => inHerdr(protocol, ...options);
  const report = (herdr, pane_id, state) =>
    herdr.call('pane.report_agent', { pane_id, source: 'test', agent: 'claude', state });

  hostSuite('herdr', (box) => startHerdr(box, { protocol }));
  describe('faults', () => faultSuite(start));

  test('the server refuses a numeric id and an unknown method, and serves one request a connection', async () => {
    const { path } = await startHerdr(sandbox(), { protocol });
    const line = (id, method) => `${JSON.stringify({ id, method, params: {} })}\n`;
    const invalid = [{ id: '', error: { code: 'invalid_request' } }];
    expect(await exchange(path, line(1, 'ping'))).toMatchObject(invalid);
    expect(await exchange(path, line('1', 'agent.stop'))).toMatchObject(invalid);
    expect(await exchange(path, line('1', 'ping') + line('2', 'ping'))).toMatchObject([{ id: '1' }]);
  });

  test("racing spawns make one workspace, each worker is alone in its tab, and the user's focus stays", async () => {
    const { bridge, layout, focused, mine, typed } = await start((box) => ({
      tiers: { t: box.scripted('herdr'), own: box.scripted('herdr', { workspace: 'apart' }) },
    }));
    await Promise.all([1, 2, 3].map(() => bridge.spawn('t')));
    await bridge.spawn('own');
    expect(await layout()).toEqual(['apart/own 4/1', 'mine/1/1', 'workers/t 1/1', 'workers/t 2/1', 'workers/t 3/1']);
    expect([await focused(), typed()]).toEqual([[mine.pane_id], []]);
  });

  test('placement: pane splits inside the worker workspace, and types nothing into a shell', async () => {
    const { bridge, herdr, layout, focused, mine, typed } = await start({ worker: { placement: 'pane' } });
    const first = await bridge.spawn('t');
    await bridge.send(first.session, 'alone');
    await expect.poll(layout).toContain('workers/t 1 · done: alone/1');
    herdr.requests.length = 0;
    const workers = [first, ...(await Promise.all([bridge.spawn('t'), bridge.spawn('t')]))];
    expect([await layout(), await focused(), typed()]).toEqual([['mine/1/1', 'workers/t 1/3'], [mine.pane_id], []]);
    expect(new Set(workers.map(({ tab_id }) => tab_id)).size).toBe(1);
    expect(await bridge.send(workers[2].pane_id, 'split')).toMatchObject({ result: 'split' });
    const { pane_id } = workers[2];
    await expect.poll(async () => (await herdr.call('pane.get', { pane_id })).pane.title).toMatch(/done: split$/);
    expect(await layout()).toContain('workers/t 1/3');
    await bridge.stop(workers[0].session);
    expect((await herdr.panes()).sort()).toEqual([mine, workers[1], workers[2]].map(({ pane_id }) => pane_id).sort());
  });

  test.each(['tab', 'pane'])('in a %s, a name fits the rule, and gives way to a namesake', async (placement) => {
    const tier = 'A.very.LONG.tier.name.of.forty.letters.x';
    const { bridge, herdr, mine } = await start((box) => ({
      worker: { placement },
      tiers: { [tier]: box.scripted('herdr') },
    }));
    await report(herdr, mine.pane_id, 'idle');
    await herdr.call('agent.rename', { target: mine.pane_id, name: 'taken' });
    const workers = [await bridge.spawn(tier), await bridge.spawn(tier, { name: 'taken' })];
    for (const { pane_id } of workers) await report(herdr, pane_id, 'idle');
    expect(workers[0].session).toMatch(/^custom-a-very-long-tier-n-\w{4}-1$/);
    await expect
      .poll(async () => (await herdr.call('agent.list')).agents.map(({ name }) => name))
      .toEqual(['taken', workers[0].session, expect.stringMatching(/^custom-a-very-long-tier-n-\w{4}-2$/)]);
  });

  test("promise 7: a pane that the user added to the worker's tab stays", async () => {
    const { bridge, herdr, mine } = await start();
    const { session, pane_id } = await bridge.spawn('t');
    const { pane } = await herdr.call('pane.split', { target_pane_id: pane_id, direction: 'right' });
    await bridge.stop(session);
    expect(await herdr.panes()).toEqual([mine.pane_id, pane.pane_id]);
  });

  test("attaching brings the worker's tab to the front", async () => {
    const { bridge, herdr, focused } = await start();
    const workers = [await bridge.spawn('t'), await bridge.spawn('t')];
    // One herdr whose clients do not follow `tab.focus`, and one that has no `pane.focus`.
    const quirks = [
      ({ method }) => method === 'tab.focus' && { id: '', result: { type: 'ok' } },
      ({ method }) => method === 'pane.focus' && herdrError('invalid_request'),
    ];
    const hasPaneFocus = (await herdr.call('ping')).protocol >= 16;
    for (const [index, { session, pane_id }] of workers.entries()) {
      if (hasPaneFocus) herdr.tamper = quirks[index];
      expect((await bridge.post(`/sessions/${session}/focus`)).body).toMatchObject({ host: 'herdr', pane_id });
      expect(await focused()).toEqual([pane_id]);
    }
  });

  test('a tab shows whether its worker is working, asking or done, and on what, and that holds no task back', async () => {
    const { bridge, herdr, layout } = await start((box) => ({
      tiers: {
        t: box.scripted('herdr', { env: { DOES: 'script [["hold"],["ask",{"question":"Which?"}],["reply","ok"]]' } }),
      },
    }));
    const { session, pane_id, tab_id, pid } = await bridge.spawn('t');
    const shows = (label) => expect.poll(layout).toEqual(['mine/1/1', `workers/${label}`]);
    const id = await bridge.queue(session, 'Mend\x07the\nparser, and then its tests');
    await shows('t 1 · working: Mend the parser, and the…/1');
    await expect.poll(() => bridge.box.journal('step')).toEqual(['hold']);
    process.kill(pid, 'SIGUSR2');
    await shows('t 1 · asking: Mend the parser, and the…/1');

    await herdr.call('tab.rename', { tab_id, label: 'renamed' });
    let refusals = 1;
    herdr.tamper = ({ method }) => method === 'tab.rename' && refusals-- > 0 && herdrError('internal_error');
    await bridge.answer(await bridge.task(id), { answer: 'That.' });
    await shows('renamed · done: Mend the parser, and the…/1');
    await expect
      .poll(async () => (await herdr.call('pane.get', { pane_id })).pane.title)
      .toBe('t 1 · done: Mend the parser, and then its tests');

    const next = await bridge.queue(session, 'Next');
    await shows('renamed · working: Next/1');
    await bridge.restart();
    await bridge.cancel(next);
    await shows('renamed · cancelled: Next/1');
    await herdr.call('pane.split', { target_pane_id: pane_id, direction: 'right' });
    await bridge.stop(session);
    await shows('renamed/1');
  });

  test("the user's focus stays when the last worker takes its workspace with it", async () => {
    const { bridge, herdr, focused, mine } = await start();
    const { session } = await bridge.spawn('t');
    await herdr.call('workspace.create', { label: 'other', focus: false });
    await bridge.stop(session);
    expect(await focused()).toEqual([mine.pane_id]);
  });

  test('a worker whose pane the user moves is followed there', async () => {
    const { bridge, herdr, mine } = await start();
    const { session, pane_id } = await bridge.spawn('t');
    await herdr.call('pane.move', { pane_id, destination: { type: 'tab', tab_id: mine.tab_id, split: 'right' } });
    const moved = (await herdr.panes()).find((id) => id !== mine.pane_id);
    await expect.poll(() => bridge.session(session)).toMatchObject({ pane_id: moved, tab_id: mine.tab_id });
    expect(await bridge.send(moved, 'here')).toMatchObject({ result: 'here' });
    await bridge.stop(moved);
    expect(await herdr.panes()).toEqual([mine.pane_id]);
  });

  test("promise 7: closing a worker's pane fails its task within 2 s", async () => {
    const { bridge, herdr, box } = await start();
    const { session, pane_id } = await bridge.spawn('t');
    const id = await bridge.queue(session, 'hold');
    await expect.poll(() => box.journal('task')).toEqual(['hold']);
    await herdr.call('pane.close', { pane_id });
    expect((await bridge.get(`/tasks/${id}?wait_s=2`)).body).toMatchObject({ error: { code: 'worker_lost' } });
  });

  test('promise 6: the guard refuses before herdr is asked for anything', async () => {
    const { bridge, herdr } = await start((box) => ({
      tiers: { t: box.scripted('herdr', { base_url: 'https://elsewhere.example' }) },
    }));
    expect(await bridge.post('/workers', { tier: 't' })).toEqual(refusal(403, 'subscription_boundary'));
    expect(herdr.requests.filter(({ method }) => method !== 'ping')).toEqual([]);
  });

  test("promise 6, reports 3208 and 2862: no shell starts a worker, so neither rc files nor herdr's environment reach it", async () => {
    const box = sandbox();
    const rc = join(box.home, '.profile');
    writeFileSync(rc, 'export ANTHROPIC_BASE_URL=http://127.0.0.1:9/planted; sleep 600\n');
    const planted = { ANTHROPIC_API_KEY: 'planted', CLAUDE_CODE_OAUTH_TOKEN: 'planted', ENV: rc, BASH_ENV: rc };
    const tier = box.scripted('herdr', { base_url: 'http://127.0.0.1:9' });
    tier.command.push('x'.repeat(5000));
    const { bridge, herdr, mine } = await start({ tiers: { t: tier } }, { box, planted });
    const { data } = await bridge.send('default', 'env');
    expect(JSON.stringify(data.env)).not.toMatch(/planted|HERDR_|\.profile/);
    expect([data.env.ANTHROPIC_BASE_URL, data.argv.at(-1)]).toEqual(['http://127.0.0.1:9', tier.command.at(-1)]);
    expect(JSON.stringify(herdr.requests)).not.toContain(data.env.BRIDGE_TOKEN);
    await bridge.stop('default');
    expect(await herdr.panes()).toEqual([mine.pane_id]);
  });

  test('promise 6, report 1269: a pane whose terminal id has changed is neither prompted nor closed', async () => {
    const { bridge, herdr, box, rewritePanes, typed } = await start();
    const { session, pane_id, pid } = await bridge.spawn('t');
    const id = await bridge.queue(session, 'hold');
    await bridge.reachesPhase(id, 'running');
    const before = typed().length;
    rewritePanes({ terminal_id: 'term_another' });
    expect(await bridge.end(id)).toMatchObject({ error: { code: 'worker_lost' } });
    await expect.poll(() => isRunning(pid)).toBe(false);
    await bridge.stop(session);
    expect([typed().length, box.journal('interrupted')]).toEqual([before, []]);
    expect(herdr.requests).not.toContainEqual(expect.objectContaining({ method: 'pane.close', params: { pane_id } }));
  });

  test('with herdr down the answers say so, and when it returns bridged carries on', async () => {
    const { bridge, herdr } = await start();
    const health = async () => (await bridge.get('/healthz')).body.hosts.herdr;
    const { version, protocol: spoken } = await herdr.call('ping');
    expect(await health()).toEqual({ available: true, version, protocol: spoken });
    const { session, pane_id } = await bridge.spawn('t');
    const id = await bridge.queue(session, 'hold');
    await bridge.reachesPhase(id, 'running');

    await herdr.stop();
    expect(await bridge.end(id)).toMatchObject({ error: { code: 'worker_lost' } });
    await expect.poll(health).toEqual({ available: false, reason: expect.stringContaining('not running') });
    for (const path of ['/sessions', '/agents'])
      expect((await bridge.get(path)).body.unavailable.herdr).toMatch(/not running/);
    expect(await bridge.post('/workers', { tier: 't' })).toEqual(refusal(503, 'host_unavailable', /not running/));

    await herdr.start();
    const restored = await herdr.panes();
    expect(await bridge.send(session, 'again')).toMatchObject({ result: 'again' });
    if (restored.includes(pane_id)) expect(await herdr.screen(pane_id)).not.toContain('again');
    await bridge.stop(session);
    expect(await herdr.panes()).toEqual(restored);
  });

  test.each(['working', 'blocked', 'unknown'])(
    'promise 3, report 2410: nothing is typed while herdr shows an agent as %s',
    async (state) => {
      const { bridge, herdr, typed } = await start();
      const { session, pane_id } = await bridge.spawn('t');
      await report(herdr, pane_id, state);
      const id = await bridge.queue(session, 'task');
      await becomesBlocked(bridge, session);
      expect([(await bridge.session(session)).reason, typed()]).toEqual([`herdr shows it as ${state}.`, []]);
      await report(herdr, pane_id, 'idle');
      expect(await bridge.end(id)).toMatchObject({ result: 'task' });
    },
  );

  test('promise 3: Claude Code gets nothing while herdr does not know it', async () => {
    const { bridge, herdr, box, typed } = await start((box) => ({ tiers: { t: box.standIn('herdr') } }));
    const { session, pane_id } = await bridge.spawn('t');
    await bridge.queue(session, 'task');
    await becomesBlocked(bridge, session);
    expect([(await bridge.session(session)).reason, typed()]).toEqual(['herdr shows it as unknown.', []]);
    await report(herdr, pane_id, 'idle');
    await expect.poll(() => box.journal('typed')).toHaveLength(1);
  });

  test('promise 3, reports 2063, 2842 and 3813: a prompt that herdr takes and loses is reported, and not typed again', async () => {
    const { bridge, herdr, box, typed } = await start((box) => ({ tiers: { t: box.standIn('herdr') } }));
    const { session, pane_id } = await bridge.spawn('t');
    await report(herdr, pane_id, 'idle');
    herdr.tamper = ({ method }) => method.includes('send') && { id: '', result: { type: 'ok' } };
    const id = await bridge.queue(session, 'long\n'.repeat(1000));
    await expect.poll(typed).toHaveLength(2);
    bridge.clock.jump(30_000);
    expect(await bridge.end(id)).toMatchObject({ error: { code: 'delivery_unconfirmed' } });
    const lines = typed().flatMap(({ params }) => params.text ?? []);
    expect([lines, box.journal('typed')]).toEqual([[expect.stringMatching(/^.{1,120}$/)], []]);
  });

  test('promise 3, report 1878: an Enter that is swallowed is pressed again, alone', async () => {
    const { bridge, herdr, box } = await start((box) => ({
      tiers: { t: box.standIn('herdr', { SWALLOWS_ENTER: '1' }) },
    }));
    const { session, pane_id } = await bridge.spawn('t');
    await report(herdr, pane_id, 'idle');
    box.showClaudeStatus('idle');
    const id = await bridge.queue(session, 'task');
    await expect.poll(() => box.journal('typed')).toEqual([expect.stringContaining(id), '']);
  });

  test('promise 3: a status from a newer herdr is read, and vetoes', async () => {
    const { bridge, rewritePanes } = await start();
    const { session } = await bridge.spawn('t');
    rewritePanes({ agent_status: 'pondering', completion_seq: 7, tokens: { new: [] } });
    const id = await bridge.queue(session, 'task');
    await becomesBlocked(bridge, session);
    rewritePanes({ agent_status: 'done' });
    expect(await bridge.end(id)).toMatchObject({ result: 'task' });
  });

  test('promises 1 and 3, reports 2422 and 3555: an idle status neither ends a task nor lets the next one in', async () => {
    const { bridge, herdr, box } = await start();
    const { session, pane_id, pid } = await bridge.spawn('t');
    const [running, queued] = [await bridge.queue(session, 'hold'), await bridge.queue(session, 'queued')];
    await expect.poll(() => box.journal('task')).toEqual(['hold']);
    for (const state of ['working', 'idle']) await report(herdr, pane_id, state);
    herdr.requests.length = 0;
    await expect.poll(() => herdr.requests.filter(({ method }) => method === 'pane.list').length).toBeGreaterThan(1);
    expect([(await bridge.task(running)).phase, (await bridge.task(queued)).phase]).toEqual(['running', 'queued']);
    process.kill(pid, 'SIGUSR2');
    expect(await bridge.end(queued)).toMatchObject({ result: 'queued' });
  });

  test('promise 3: what is typed after the program has ended runs nothing', async () => {
    const { bridge, herdr, box } = await start();
    const { pane_id, pid } = await bridge.spawn('t');
    const keeper = Number(readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ')[1]);
    await bridge.restart({
      async meanwhile() {
        // Held, or it may close the pane before anything is typed.
        process.kill(keeper, 'SIGSTOP');
        try {
          process.kill(pid, 'SIGKILL');
          await herdr.call('pane.send_input', { pane_id, text: `touch ${join(box.dir, 'ran')}` });
          await herdr.call('pane.send_keys', { pane_id, keys: ['enter'] });
        } finally {
          process.kill(keeper, 'SIGCONT');
        }
      },
    });
    await expect.poll(() => isRunning(keeper)).toBe(false);
    expect(existsSync(join(box.dir, 'ran'))).toBe(false);
  });

  test('/sessions lists the workspaces, and /agents every agent, which its session UUID finds', async () => {
    const { bridge, herdr, mine, rewritePanes } = await start();
    const { session, pane_id, tab_id } = await bridge.spawn('t');
    await report(herdr, mine.pane_id, 'working');
    const { workspaces } = (await bridge.get('/sessions')).body;
    expect(workspaces.map(({ host, label }) => `${host} ${label}`)).toEqual(['herdr mine', 'herdr workers']);
    const theirs = { pane_id: mine.pane_id, tab_id: mine.tab_id, agent: 'claude', status: 'working', managed: false };
    expect((await bridge.get('/agents')).body.agents).toMatchObject([
      { session, pane_id, tab_id, managed: true },
      theirs,
    ]);

    await bridge.stop(session);
    const value = crypto.randomUUID();
    rewritePanes({ agent_session: { source: 'herdr:claude', agent: 'claude', kind: 'id', value } });
    expect((await bridge.get(`/agents?session=${value}`)).body.agents).toMatchObject([
      { ...theirs, session_id: value },
    ]);
    expect((await bridge.get('/agents?session=another')).body.agents).toEqual([]);
  });

  test('host: auto prefers herdr, and does without it once it has quit', async () => {
    const { bridge, herdr } = await start((box) => ({ tiers: { t: box.scripted('auto') } }));
    await bridge.send('default', 'first');
    expect(await bridge.session('default')).toMatchObject({ host: 'herdr' });
    await herdr.stop();
    await bridge.reachesState('default', 'gone');
    await bridge.queue('default', 'second');
    await expect.poll(async () => (await bridge.session('default')).host).not.toBe('herdr');
  });
}
