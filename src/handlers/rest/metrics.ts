import { Hono } from 'hono';
import { BUCKETS_S, type Histogram } from '../../core/model/metrics.ts';
import { readMetrics } from '../../core/operations/metrics.ts';
import type { Totals } from '../../core/state/keys.ts';
import type { AppEnv } from '../context.ts';
import { invoke } from './invoke.ts';

/** Each sample is what follows the metric's name on its line. */
const metric = (name: string, type: string, help: string, samples: string[]): string[] => [
  `# HELP bridged_${name} ${help}`,
  `# TYPE bridged_${name} ${type}`,
  ...samples.map((sample) => `bridged_${name}${sample}`),
];

const escaped = (value: string): string => value.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n');

const by = (label: string, values: Record<string, number>): string[] =>
  Object.entries(values).map(([name, value]) => `{${label}="${escaped(name)}"} ${value}`);

const buckets = ({ counts, count, sum }: Histogram): string[] => [
  ...BUCKETS_S.map((bound, at) => `_bucket{le="${bound}"} ${counts[at]}`),
  `_bucket{le="+Inf"} ${count}`,
  `_sum ${sum}`,
  `_count ${count}`,
];

export const metricRoutes = new Hono<AppEnv>().get('/metrics', async (c) => {
  const seen = await invoke(c, readMetrics);
  const byTier = (field: Exclude<keyof Totals[string], 'estimated'>, unit = 1): string[] =>
    by(
      'tier',
      Object.fromEntries(seen.totals.flatMap(([tier, { [field]: n }]) => (n === undefined ? [] : [[tier, n / unit]]))),
    );
  const today = (field: 'tokens' | 'cost_usd' | 'day_tokens' | 'day_usd'): string[] =>
    by('tier', Object.fromEntries(seen.today.flatMap(({ tier, [field]: n }) => (n === undefined ? [] : [[tier, n]]))));
  const lines = [
    metric('subscribers', 'gauge', 'Clients that are connected.', by('door', seen.subscribers)),
    metric('dropped_clients_total', 'counter', 'Socket clients that stopped reading.', [` ${seen.droppedSubscribers}`]),
    metric('tasks', 'gauge', 'Tasks that have not ended.', by('status', seen.unfinished)),
    metric('tasks_ended_total', 'counter', 'Tasks that have ended.', by('status', seen.ended)),
    metric('queue_depth', 'gauge', 'Tasks queued for a worker.', by('session', seen.queues)),
    metric('workers', 'gauge', 'Workers in each state.', by('state', seen.states)),
    metric('open_waits', 'gauge', 'Calls that block, and event streams.', [` ${seen.openWaits}`]),
    metric('task_queued_seconds', 'histogram', 'From creation to delivery.', buckets(seen.queued)),
    metric('task_running_seconds', 'histogram', 'From delivery to the end.', buckets(seen.running)),
    metric('tier_tasks_total', 'counter', 'Tasks that were delivered and have ended.', byTier('tasks')),
    metric('tier_seconds_total', 'counter', 'Their time, from delivery to the end.', byTier('ms', 1000)),
    metric('tier_turns_total', 'counter', 'Model calls.', byTier('turns')),
    metric('tier_input_tokens_total', 'counter', 'Tokens sent, cached ones included.', byTier('input_tokens')),
    metric('tier_output_tokens_total', 'counter', 'Tokens received.', byTier('output_tokens')),
    metric(
      'tier_cached_tokens_total',
      'counter',
      "Tokens sent that the provider's cache had.",
      byTier('cached_tokens'),
    ),
    metric('tier_cost_usd_total', 'counter', 'Dollars, where the price is known.', byTier('cost_usd')),
    metric('tier_day_tokens', 'gauge', 'Tokens on this UTC day.', today('tokens')),
    metric('tier_day_cost_usd', 'gauge', 'Dollars on this UTC day.', today('cost_usd')),
    metric('tier_day_budget_tokens', 'gauge', "The tier's budget.day_tokens.", today('day_tokens')),
    metric('tier_day_budget_usd', 'gauge', "The tier's budget.day_usd.", today('day_usd')),
  ];
  return c.body(`${lines.flat().join('\n')}\n`, 200, { 'Content-Type': 'text/plain; version=0.0.4; charset=utf-8' });
});
