// The real runner and two replicas of the handlers, over one store whose every call takes a random number of turns.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { customAgent } from '../../src/adapters/agents/custom/agent.ts';
import { unavailable } from '../../src/adapters/storage/store.ts';
import { HOST_NAMES } from '../../src/core/config/schema.ts';
import { createApp, openCore, parseConfig } from '../../src/index.ts';
import { claimLease } from '../../src/runner/lease.ts';
import { startRunner } from '../../src/runner/runner.ts';
import { stillClock } from '../support/clock.ts';
import { OWNER_TOKEN } from '../support/sandbox.ts';
import { playedHost, SUBSCRIPTION } from './host.ts';
import { QUEUE_LIMIT } from './model.ts';

export const NAMES = ['lasting', 'fleeting'];

const tier = { agent: 'custom', host: 'headless', command: [process.execPath], base_url: 'http://127.0.0.1:9' };
const config = parseConfig({
  tasks: { ttl: '30d', unread_ttl: '30d' },
  limits: { queued_tasks: QUEUE_LIMIT },
  worker: { max: NAMES.length },
  tiers: { good: tier, foreign: { ...tier, base_url: 'https://elsewhere.example' } },
});

/** One daemon's view of the store. Once that life is over, nothing that it asks is done or answered. */
function storeOf(life, store, nextDelay) {
  const delay = async () => {
    for (let turns = nextDelay(); turns > 0; turns--) await nextTurn();
    if (life.isOver) await new Promise(() => {});
  };
  const slow =
    (call) =>
    async (...args) => {
      life.underWay++;
      await delay();
      return call(...args)
        .finally(delay)
        .finally(() => life.underWay--);
    };
  const commit = async (change) => (life.isFull ? unavailable('it is full') : store.commit(change));
  return { ...store, get: slow(store.get), list: slow(store.list), commit: slow(commit) };
}

export async function startWorld(box, store, delays) {
  const played = playedHost(NAMES[0]);
  const clock = stillClock();
  const quiet = () => {};
  const log = { debug: quiet, info: quiet, warn: quiet, error: ({ err }) => played.offences.push(err.stack) };
  let [calls, lives] = [0, 0];
  let life;

  async function start() {
    life = { underWay: 0 };
    const seen = storeOf(life, store, () => delays[calls++ % delays.length]);
    const [core, ...others] = await Promise.all([0, 1, 2].map(() => openCore({ config, store: seen, clock, log })));
    life.apps = others.map((core) => createApp({ core, ownerToken: OWNER_TOKEN, hooks: {} }));
    const claimant = { name: 'local', machine: 'here', process: { pid: ++lives }, isAlive: () => false };
    life.runner = await startRunner({
      lease: await claimLease(core, claimant),
      onLeaseLost: () => played.offences.push('the lease was lost'),
      hosts: Object.fromEntries(HOST_NAMES.map((name) => [name, played.host])),
      agents: { custom: customAgent },
      // The model has no worktrees, and a real search for processes would take it off its still clock.
      git: () => ({ recover: async () => {}, planned: async () => [], releaseMounts: async () => {} }),
      env: { ...box.env, CLAUDE_CODE_OAUTH_TOKEN: SUBSCRIPTION },
      projectFolder: box.project,
      workersDir: box.state,
      conversationsDir: `${box.state}/conversations`,
      url: 'http://localhost',
    });
  }

  let requests = 0;
  async function call(route, body, token = OWNER_TOKEN) {
    const [method, path] = route.split(' ');
    const init = { method, headers: { authorization: `Bearer ${token}` }, body: body && JSON.stringify(body) };
    const response = await life.apps[requests++ % 2].request(path, init);
    return { status: response.status, body: response.status === 204 ? {} : await response.json() };
  }

  async function observeTask({ id }) {
    const { outcome, error, result, late_reply, question } = (await call(`GET /tasks/${id}`)).body;
    return { outcome, code: error?.code, result, late: late_reply?.result, question: question?.text };
  }

  async function observeWorker(name) {
    const { state, queued, pid } = (await call(`GET /sessions/${name}/status`)).body;
    const all = played.processesOf(name);
    const alive = all.filter(({ isAlive }) => isAlive);
    return {
      state: pid === alive[0]?.pid && !alive[0]?.isAdrift ? state : 'not in hand',
      queued,
      starts: all.length,
      processes: alive.length,
      isInterrupted: alive[0]?.turn?.isInterrupted === true,
      prompts: all.flatMap(({ prompts }) => prompts),
    };
  }

  await start();
  return {
    ...played,
    call,
    /** A chore that ends after a jump waits a second for its next turn, and this clock would never give it. */
    async jump(ms) {
      do await nextTurn();
      while (life.underWay > 0);
      clock.jump(ms);
    },
    processOf: (name) => played.processesOf(name).at(-1),
    observe: async (tasks) => ({
      workers: await Promise.all(NAMES.map(observeWorker)),
      tasks: await Promise.all(tasks.map(observeTask)),
      offences: played.offences,
    }),
    /** A host's question is answered only once its signals so far have been committed. */
    signalsCommitted: () =>
      Promise.all(
        NAMES.flatMap(played.processesOf).map(
          ({ isAlive, isAdrift, context }) => isAlive && !isAdrift && context.awaitsPermission(),
        ),
      ),
    async whileFull(work) {
      life.isFull = true;
      return work().finally(() => Object.assign(life, { isFull: false }));
    },
    async restart(isCrash) {
      if (!isCrash) await life.runner.stop();
      life.isOver = true;
      played.endWithDaemon();
      await start();
    },
    end: () => Object.assign(life, { isOver: true }),
  };
}
