import { allWork } from './attempts.ts';
import { PHASES } from './phases.ts';
import type { EndedTask } from './records/task.ts';

export const BUCKETS_S = [0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, 1800, 7200];

/** `counts` is cumulative, one for each of `BUCKETS_S`. */
export interface Histogram {
  counts: number[];
  count: number;
  sum: number;
}

/** What this process has seen since it started. */
export interface Metrics {
  subscribers: { socket: number; events: number };
  droppedSubscribers: number;
  ended: Record<string, number>;
  queued: Histogram;
  running: Histogram;
}

const histogram = (): Histogram => ({ counts: BUCKETS_S.map(() => 0), count: 0, sum: 0 });

export const createMetrics = (): Metrics => ({
  subscribers: { socket: 0, events: 0 },
  droppedSubscribers: 0,
  ended: { done: 0, error: 0, cancelled: 0 },
  queued: histogram(),
  running: histogram(),
});

function observe(into: Histogram, ms: number): void {
  const seconds = Math.max(0, ms) / 1000;
  into.counts = into.counts.map((count, at) => count + Number(seconds <= (BUCKETS_S[at] as number)));
  into.count++;
  into.sum += seconds;
}

export function countEnded(metrics: Metrics, task: EndedTask): void {
  const { phase, createdAt, end } = task;
  const [work] = allWork(task);
  const { status } = PHASES[phase];
  metrics.ended[status] = (metrics.ended[status] ?? 0) + 1;
  if (!work) return;
  observe(metrics.queued, work.deliveredAt - createdAt);
  observe(metrics.running, end.at - work.deliveredAt);
}
