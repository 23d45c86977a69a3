import * as v from 'valibot';
import { allTiers, defaultTierName, hostOf, providerOf } from '../config/lookup.ts';
import type { Worker } from '../model/records/worker.ts';
import { stateOf } from '../model/worker.ts';
import type { Core } from '../ports/core.ts';
import { callRunner, type HostSurvey } from '../services/runner-rpc.ts';
import { allRunners, isLive, liveRunners, noRunner } from '../services/runners.ts';
import { readerOf } from '../state/transaction.ts';
import { allWorkers } from '../state/worker-index.ts';
import { messageOf } from '../util/errors.ts';
import type { Agents, HealthView } from '../views/schemas.ts';
import { sessionView } from '../views/session.ts';
import { id } from './fields.ts';
import { OWNER, operation } from './operation.ts';

interface Overview {
  workers: Worker[];
  surveys: (HostSurvey & { runner: string })[];
  /** By host, or `runner`, why a part of the picture is missing. */
  unavailable?: Record<string, string>;
}

async function overview(core: Core): Promise<Overview> {
  const missing: [string, string][] = [];
  const runners = await liveRunners(core);
  if (runners.length === 0) missing.push(['runner', noRunner().message]);
  const asking = runners.map(async ({ name: runner }) => {
    const about = (part: string): string => (runners.length > 1 ? `${part} (${runner})` : part);
    const seen = await callRunner(core, runner, { kind: 'survey' }).catch((error): HostSurvey[] => {
      missing.push([about('runner'), messageOf(error)]);
      return [];
    });
    for (const { host, error } of seen) if (error) missing.push([about(host), error]);
    return seen.map((survey) => ({ ...survey, runner }));
  });
  const surveys = (await Promise.all(asking)).flat();
  const workers = await allWorkers(readerOf(core));
  return { workers, surveys, unavailable: missing.length ? Object.fromEntries(missing) : undefined };
}

export const workers = operation(OWNER, {}, async ({ core }) => ({
  sessions: (await allWorkers(readerOf(core))).map(sessionView),
}));

export const sessions = operation(OWNER, {}, async ({ core }) => {
  const { workers, surveys, unavailable } = await overview(core);
  const workspaces = surveys.flatMap(({ host, workspaces }) =>
    workspaces.map(({ id, label }) => ({ host, workspace_id: id, label })),
  );
  return { sessions: workers.map(sessionView), workspaces, unavailable };
});

export const agents = operation(OWNER, { session: v.optional(id) }, async ({ core }, { session }) => {
  const { workers, surveys, unavailable } = await overview(core);
  const seen = surveys.flatMap(({ host, runner, agents }) => agents.map((agent) => ({ host, runner, ...agent })));
  const holds = (worker: Worker, pane: (typeof seen)[number]): boolean =>
    worker.runner === pane.runner && worker.host === pane.host && worker.run?.place?.paneId === pane.pane_id;
  const ours = workers
    .filter((worker) => stateOf(worker) !== 'gone')
    .map((worker) => {
      const view = sessionView(worker);
      return { status: view.state, ...seen.find((pane) => holds(worker, pane)), ...view, managed: true };
    });
  const others = seen
    .filter((pane) => !workers.some((worker) => holds(worker, pane)))
    .map((pane) => ({ ...pane, managed: false }));
  const all: v.InferOutput<typeof Agents>['agents'] = [...ours, ...others];
  const wanted = all.filter((agent) => !session || [agent.session, agent.session_id, agent.pane_id].includes(session));
  return { agents: wanted, unavailable };
});

export const tiers = operation(OWNER, {}, async ({ core: { config } }) => ({
  default_tier: defaultTierName(config),
  tiers: allTiers(config).map((tier) => {
    const { name, description, agent, permissions } = tier;
    const host = hostOf(config, tier);
    if (host === 'attached') return { name, description, host, guarded: false };
    const { requires_context, max_turns, delegates_to, isolation, verify } = tier;
    const rules = { requires_context, max_turns, delegates_to, isolation, verify: verify?.command };
    return { name, description, host, guarded: true, agent, ...providerOf(tier), permissions, ...rules };
  }),
}));

/** Open to anyone, so it only reads, and it tells only the owner why a host is down. */
export async function health(core: Core, toOwner: boolean): Promise<Omit<HealthView, 'version'>> {
  const live = (await allRunners(readerOf(core))).filter((runner) => isLive(core, runner));
  // A host counts as available if it is so for any runner.
  const seen = live
    .flatMap(({ hosts }) => Object.entries(hosts))
    .sort(([, a], [, b]) => Number(a.available) - Number(b.available));
  return {
    status: live.length ? 'ok' : 'degraded',
    runner: live.length > 0,
    runners: toOwner ? live.map(({ name }) => name) : undefined,
    hosts: Object.fromEntries(seen.map(([name, host]) => [name, toOwner ? host : { ...host, reason: undefined }])),
  };
}
