// The real runner, handlers, proxy and git on a real repository. The workers are objects, and the sandbox only takes notes.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { customAgent } from '../../../src/adapters/agents/custom/agent.ts';
import { openProxy } from '../../../src/adapters/proxy/server/proxy.ts';
import { BridgeError } from '../../../src/core/util/errors.ts';
import { adaptersFor } from '../../../src/entry/adapters.ts';
import { reloadable } from '../../../src/entry/config-file.ts';
import { createApp, memoryStore, openCore, parseConfig, systemClock } from '../../../src/index.ts';
import { claimLease } from '../../../src/runner/lease.ts';
import { startRunner } from '../../../src/runner/runner.ts';
import { answering, CHAT, gatewayIn, KEY } from '../../support/proxied.ts';
import { repoIn } from '../../support/repo.ts';
import { OWNER_TOKEN } from '../../support/sandbox.ts';
import { TASK_TOKENS, TOKENS_A_CALL } from './model.ts';

function configOf(box, gateway, forbidden) {
  const any = {
    agent: 'custom',
    host: 'headless',
    command: ['true'],
    proxy: true,
    base_url: gateway.url,
    token_env: 'KEY',
  };
  const checked = (max_revisions) => ({
    ...any,
    isolation: 'worktree',
    base: 'working',
    verify: { command: ['sh', '-c', `! grep -q ${forbidden} *.txt`], max_revisions },
    delegates_to: ['reader'],
  });
  const tiers = {
    cheap: { ...checked(1), escalate_to: 'strong', budget: { task_tokens: TASK_TOKENS } },
    strong: checked(0),
    boxed: { ...any, sandbox: true, delegates_to: ['reader'] },
    reader: any,
  };
  return parseConfig({ ...box.baseConfig, worker: { max: 50 }, tiers });
}

/** Its processes outlive the daemon, as in a terminal, and stay in their turn until it is interrupted or ended for them. */
function playedHost(offences) {
  const processes = [];
  const ofRun = ({ id }) => processes.find(({ runId }) => runId === id);
  function handleOf(process, { report }) {
    process.endTurn = () => {
      if (process.turn) report({ kind: 'turn_ended', id: process.turn });
      process.turn = undefined;
    };
    async function prompt({ taskId, generation }) {
      Object.assign(process, { taskId, turn: String(generation) });
      report({ kind: 'turn_opened', id: process.turn, generation });
    }
    const input = { obstacle: async () => undefined, prompt, interrupt: async () => process.endTurn() };
    return { place: { process: { pid: process.pid, started: '' } }, input, detach: async () => {} };
  }
  async function start(launch, agent) {
    const { argv, env } = await agent.prepare(launch, 'acp');
    if (JSON.stringify([env, launch.clearance.env]).includes(KEY)) offences.push("a worker holds the gateway's key");
    const { run, token, worker } = launch;
    const process = {
      runId: run.id,
      name: worker.name,
      token,
      cwd: worker.cwd,
      isSandboxed: argv[0] === 'box',
      isAlive: true,
    };
    process.pid = processes.push(process);
    launch.report({ kind: 'ready', conversation: run.id });
    return handleOf(process, launch);
  }
  const host = {
    launcher: { mode: 'acp', start },
    probe: async () => ({ available: true }),
    adopt: async (context) => handleOf(ofRun(context.run), context),
    release: async (run) => void Object.assign(ofRun(run) ?? {}, { isAlive: false }),
  };
  return { host, processes };
}

function playedSandbox(box, offences) {
  const sandbox = {
    isAvailable: true,
    async require() {
      if (!sandbox.isAvailable) throw new BridgeError('sandbox_unavailable', 'There is none.');
    },
    open: async () => async () => {},
    async wrap({ cwd, mounts, network }, argv) {
      const writable = mounts.filter(({ access }) => access === 'write').map(({ path }) => path);
      const isOwn = (path) => path === cwd || path.startsWith(`${box.state}/workers/`);
      if (!writable.every(isOwn) || network === 'open') offences.push('a sandbox reaches too far');
      return ['box', ...argv];
    },
  };
  return sandbox;
}

export async function startWorld(box) {
  const offences = [];
  const git = repoIn(box, { 'mine.txt': '0' });
  const gitState = () =>
    ['index', 'refs/heads/main'].map((name) => readFileSync(join(box.project, '.git', name), 'hex')).join();
  const firstGitState = gitState();
  const gateway = await gatewayIn(box, answering);
  const [{ host, processes }, sandbox] = [playedHost(offences), playedSandbox(box, offences)];
  const quiet = () => {};
  const log = { debug: quiet, info: quiet, warn: quiet, error: ({ err }) => offences.push(err.stack) };
  const [store, env] = [memoryStore(), { ...box.env, KEY }];
  let [forbidden, lives] = ['bad', 0];
  let [app, proxy, runner] = [];

  async function start() {
    const config = configOf(box, gateway, forbidden);
    const source = { read: () => ({ config: configOf(box, gateway, forbidden), adopt: quiet }), staleNotice: quiet };
    const core = {
      ...(await openCore({ config, store, clock: systemClock, log })),
      configFile: reloadable(config, [], env, source),
    };
    const lease = await claimLease(core, {
      name: 'local',
      machine: 'here',
      process: { pid: ++lives },
      isAlive: () => false,
    });
    const adapters = adaptersFor(config, { folder: box.project, env }, 'local');
    app = createApp({ core, ownerToken: OWNER_TOKEN, hooks: {} });
    proxy = openProxy({ core: lease.core, runner: 'local', env, workersDir: adapters.workersDir });
    runner = await startRunner({
      ...adapters,
      ...{ lease, env, sandbox, projectFolder: box.project },
      ...{ url: 'http://localhost', localUrl: 'http://localhost', proxyUrl: 'http://127.0.0.1:9' },
      onLeaseLost: () => offences.push('the lease was lost'),
      hosts: { herdr: host, tmux: host, headless: host, attached: host },
      agents: { custom: customAgent },
    });
  }

  const stop = () => runner.stop().then(proxy.close);
  const init = (method, body, token) => ({
    method,
    headers: { authorization: `Bearer ${token}` },
    body: body && JSON.stringify(body),
  });

  async function call(route, body, token = OWNER_TOKEN) {
    const [method, path] = route.split(' ');
    const response = await app.request(path, init(method, body, token));
    return { status: response.status, body: await response.json() };
  }

  const processesOf = ({ id }) => processes.filter(({ taskId, isAlive }) => taskId === id && isAlive);
  const wordsIn = (names, read) =>
    Object.fromEntries(names.filter((name) => name.endsWith('.txt')).map((name) => [name, read(name)]));
  const commits = new Map();

  function committedIn({ commit, files }) {
    if (!commits.has(commit))
      commits.set(
        commit,
        wordsIn(
          files.map(({ path }) => path),
          (name) => git('show', `${commit}:${name}`),
        ),
      );
    return commits.get(commit);
  }

  async function observeTask(task) {
    const {
      status,
      error,
      tier,
      attempts = [],
      usage,
      changes,
      phase,
      saving,
      session,
    } = (await call(`GET /history/${task.id}`)).body;
    // A real agent would end its turn now.
    for (const process of processesOf(task)) if (status !== 'running' || process.name !== session) process.endTurn();
    return {
      ...{ status, code: error?.code, tier, attempts: attempts.length },
      tokens: (usage?.input_tokens ?? 0) + (usage?.output_tokens ?? 0),
      state: changes?.state,
      committed: changes && changes.state !== 'discarded' ? committedIn(changes) : undefined,
      isInReview: Boolean(saving) || phase === 'validating' || phase === 'delivering',
      workers: processesOf(task).map(({ isSandboxed }) => ({ isSandboxed })),
    };
  }

  await start();
  return {
    call,
    sandbox,
    stop,
    folder: box.project,
    restart: () => stop().then(start),
    workerOf: (task) => processesOf(task)[0],
    async forbid(word) {
      forbidden = word;
      return call('POST /config/reload');
    },
    async callModel({ token }) {
      const body = { model: 'm', stream: true, messages: [{ role: 'user', content: 'Go on.' }] };
      const response = await proxy.fetch(new Request(`http://127.0.0.1${CHAT}`, init('POST', body, token)));
      await response.text();
      return response.status;
    },
    async observe(tasks) {
      const { tiers } = (await call('GET /usage')).body;
      return {
        tasks: await Promise.all(tasks.map(observeTask)),
        folder: wordsIn(readdirSync(box.project), (name) => readFileSync(join(box.project, name), 'utf8')),
        tokens: {
          counted: tiers.reduce(
            (sum, { input_tokens = 0, output_tokens = 0 }) => sum + input_tokens + output_tokens,
            0,
          ),
          served: gateway.requests.length * TOKENS_A_CALL,
        },
        offences: gitState() === firstGitState ? offences : [...offences, "the user's index or branch has changed"],
      };
    },
  };
}
