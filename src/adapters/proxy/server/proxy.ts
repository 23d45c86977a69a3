// The model proxy's routes. A worker calls them with its own token, and the gateway's key never leaves this process.

import { Hono } from 'hono';
import { limitBodyTo } from '../../../body-limit.ts';
import { MODEL_APIS, type ModelApi } from '../../../core/config/agents.ts';
import { tierNamed } from '../../../core/config/lookup.ts';
import type { Run, Worker } from '../../../core/model/records/worker.ts';
import { failure } from '../../../core/model/task.ts';
import { clearGateways, type Environment, type Gateway } from '../../../core/policy/guard.ts';
import type { Core } from '../../../core/ports/core.ts';
import { workerWithToken } from '../../../core/services/auth.ts';
import { KEYS } from '../../../core/state/keys.ts';
import { retryCommit } from '../../../core/state/retry-commit.ts';
import { type Reader, readerOf } from '../../../core/state/transaction.ts';
import { messageOf, problemOf, withHint } from '../../../core/util/errors.ts';
import { sha256 } from '../../../core/util/hashing.ts';
import { checkDepth, ENVELOPE_DEPTH, isJsonObject, parseJson } from '../../../core/util/json.ts';
import { estimateInput } from '../answer.ts';
import { APIS } from '../apis/index.ts';
import type { Json } from '../translation.ts';
import { begin } from './begin.ts';
import type { ModelCall, Shared } from './call.ts';
import { trackClients } from './clients.ts';
import { limitConcurrency } from './concurrency.ts';
import { type Ledger, ledgerFor } from './ledger.ts';
import { budgetSpent, invalid, Refusal, responseOf, stopped, unauthorized, unavailable } from './refusals.ts';
import { relay } from './relay.ts';
import { openUpstreams } from './upstreams.ts';

/** Anthropic's own limit. */
const MAX_BODY_MIB = 32;
const MAX_CALLS_OF_A_WORKER = 256;
const OVER = 'bridged has ended this turn.';

type ProxiedWorker = Worker & { run: Run & Required<Pick<Run, 'proxy'>> };
type Env = { Variables: { worker: ProxiedWorker } };

export interface ProxyDeps {
  core: Core;
  /** The proxy serves only this runner's workers. */
  runner: string;
  env: Environment;
  workersDir: string;
}

export interface ModelProxy {
  fetch(request: Request): Response | Promise<Response>;
  /** Aborts the calls in flight, and resolves once each has been charged. */
  close(): Promise<void>;
}

async function readBody(request: Request): Promise<Json> {
  try {
    const body = parseJson(await request.arrayBuffer());
    checkDepth(body, ENVELOPE_DEPTH);
    if (isJsonObject(body)) return body;
  } catch {}
  throw invalid(400, 'The body must be a JSON object, in UTF-8.');
}

export function openProxy(deps: ProxyDeps): ModelProxy {
  const { core } = deps;
  const closing = new AbortController();
  const shared: Shared = {
    core,
    concurrency: limitConcurrency(core.config),
    pauses: new Map(),
    closing: closing.signal,
  };
  const clients = trackClients(core, deps.workersDir);
  const upstreams = openUpstreams(core, deps.env);

  /** The gateways that the run was started for, under today's guard and with today's secrets. */
  function gatewaysOf(worker: ProxiedWorker, api: ModelApi): Gateway[] {
    const agent = worker.agent ?? 'custom';
    const own = core.config.agents[agent].api;
    const all = clearGateways(core.config, { ...worker.rules, agent }, worker.run.proxy.gateways, deps.env);
    const serves = (gateway: Gateway): boolean => ['chat', api].includes(gateway.api ?? api);
    if ((own === 'any' || own === api) && serves(all[0] as Gateway)) return all.filter(serves);
    throw invalid(404, `This worker's gateway cannot be called at ${APIS[api].route}. See the tier's \`api\`.`);
  }

  /** Waits out a store that is down, since a headless agent would give up within seconds. */
  const readStore = <T>(request: Request, read: (reader: Reader) => Promise<T>): Promise<T> =>
    retryCommit(
      {
        core,
        stopped: {
          get aborted() {
            return closing.signal.aborted || request.signal.aborted;
          },
        },
      },
      () => read(readerOf(core)),
    );

  async function routeOf(
    worker: ProxiedWorker,
    api: ModelApi,
    ledger: Ledger,
  ): Promise<Pick<ModelCall, 'gateways' | 'upstream' | 'retryForMs'>> {
    const retryForMs = tierNamed(core.config, worker.tier)?.retry_for ?? worker.run.proxy.retryForMs;
    try {
      return { gateways: gatewaysOf(worker, api), upstream: await upstreams.of(worker.tier), retryForMs };
    } catch (error) {
      const problem = problemOf(error);
      if (problem.code !== 'subscription_boundary') throw error;
      await ledger.fail(failure(problem.code, withHint(problem)));
      throw stopped(APIS[api], OVER);
    }
  }

  async function callModel(request: Request, worker: ProxiedWorker, api: ModelApi): Promise<Response> {
    const body = await readBody(request);
    const { current, run } = worker;
    const ledger = ledgerFor({ core, stopped: closing.signal }, worker);
    if (run.interruptedAt !== undefined)
      throw (await ledger.budgetRefusal()) ? budgetSpent(APIS[api]) : stopped(APIS[api], OVER);
    const route = await routeOf(worker, api, ledger);
    const task = current ? await readStore(request, (reader) => reader.get(KEYS.task(current))) : undefined;
    closing.signal.throwIfAborted();

    const client = clients.of(worker, run.id);
    if (client.calls.size >= MAX_CALLS_OF_A_WORKER) throw unavailable('This worker has too many calls under way.');
    const isOptional = worker.agent !== 'custom' && APIS[api].asksForFormat(body);
    const self = client.startCall(current, request.signal);
    const call = { ...shared, ...route, api, body, headers: request.headers, task, isOptional, client, ledger, self };
    const begun = await begin(call).catch((error) => {
      self.end();
      const wasGivenUp = self.signal.aborted && !closing.signal.aborted && !(error instanceof Refusal);
      throw wasGivenUp ? stopped(APIS[api], OVER) : error;
    });
    return relay(call, begun);
  }

  function refusalOf(error: unknown): Refusal {
    if (error instanceof Refusal) return error;
    // A terminal worker tries again, and reaches the next daemon.
    if (closing.signal.aborted) return unavailable('bridged is stopping.');
    const { code, message } = problemOf(error);
    if (code === 'invalid_request') return invalid(400, message);
    if (code === 'storage_unavailable' || code === 'host_unavailable') return unavailable(message);
    core.log.error({ err: error }, 'a model call could not be handled');
    return invalid(400, `bridged could not handle this call: ${core.redact(messageOf(error))}`);
  }

  const app = new Hono<Env>()
    .onError((error) => responseOf(refusalOf(error)))
    .notFound(() => responseOf(invalid(404, "bridged's proxy forwards only model calls.")))
    .use(async (c, next) => {
      const token = /^Bearer +(\S+)$/i.exec(c.req.header('authorization') ?? '')?.[1] ?? c.req.header('x-api-key');
      const worker = token ? await readStore(c.req.raw, (reader) => workerWithToken(reader, sha256(token))) : undefined;
      if (!worker?.run?.proxy || worker.runner !== deps.runner) throw unauthorized();
      c.set('worker', worker as ProxiedWorker);
      await next();
    })
    .use(limitBodyTo(MAX_BODY_MIB * 2 ** 20, () => responseOf(invalid(413, `A request may have ${MAX_BODY_MIB} MiB.`))))
    // Few gateways have this route, and Claude Code needs only a rough count.
    .post('/v1/messages/count_tokens', async (c) => c.json({ input_tokens: estimateInput(await readBody(c.req.raw)) }));
  for (const api of MODEL_APIS) app.post(APIS[api].route, (c) => callModel(c.req.raw, c.var.worker, api));

  return {
    fetch: app.fetch,
    async close() {
      closing.abort();
      await clients.close();
      await upstreams.close();
    },
  };
}
