// Formatting that the command line and the web page share.
import { dollars, someOf } from './core/util/text.ts';
import type { DayView, TaskView, TierUsageView, UsageView } from './core/views/schemas.ts';

function duration(seconds: number): string {
  const whole = Math.max(0, Math.floor(seconds));
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
  return `${Math.floor(whole / 3600)}h ${Math.floor((whole % 3600) / 60)}m`;
}

export const elapsed = ({ created_at, finished_at }: TaskView, now: number): string =>
  duration(((finished_at ? Date.parse(finished_at) : now) - Date.parse(created_at)) / 1000);

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

export const providerLine = ({ model, gateway }: UsageView): string => [model, gateway].filter(Boolean).join(' at ');

export const costOf = ({ cost_usd }: Pick<UsageView, 'cost_usd'>): string =>
  cost_usd === undefined ? '' : dollars(cost_usd);

export function usageLine(usage: UsageView): string {
  const { turns, input_tokens: sent, output_tokens: received, cached_tokens: cached, seconds } = usage;
  return [
    providerLine(usage),
    turns && counted(turns, 'turn'),
    sent && `${counted(sent, 'token')} in${cached ? ` (${cached.toLocaleString('en')} cached)` : ''}`,
    received && `${counted(received, 'token')} out`,
    costOf(usage),
    usage.estimated && 'partly estimated',
    seconds !== undefined && duration(seconds),
  ]
    .filter(Boolean)
    .join(', ');
}

/** `held` stays on changes that were later applied or discarded. A standing worker's changes have no state. */
export function changesState({
  changes,
}: TaskView): 'pending' | 'held' | 'applied' | 'discarded' | 'moved' | undefined {
  if (!changes?.files.length) return undefined;
  return changes.state === 'pending' && changes.held ? 'held' : changes.state;
}

export function changesLine(task: TaskView): string {
  const { branch, held = [] } = task.changes ?? {};
  switch (changesState(task)) {
    case 'applied':
      return task.verification?.stale
        ? 'Applied, but the check is stale: the files in the folder are not those that were checked.'
        : 'Applied.';
    case 'held':
      return `Held back for ${someOf(held)}: not applied, and kept on ${branch}.`;
    case 'pending':
      return `Pending: not applied, and kept on ${branch}.`;
    case 'discarded':
      return 'Discarded.';
    case 'moved':
      return `Moved to the follow-up ${task.changes?.moved_to}.`;
    default:
      return `On branch ${branch}.`;
  }
}

export const USAGE_COLUMNS = [
  'Tier',
  'Provider',
  'Tasks',
  'First go',
  'Revised',
  'Escalated',
  'Turns',
  'Tokens in',
  'Tokens out',
  'Time',
  'Cost',
];

export function usageRow(total: TierUsageView): string[] {
  const counts = [
    total.tasks,
    total.passed_first,
    total.passed_revised,
    total.escalated,
    total.turns,
    total.input_tokens,
    total.output_tokens,
  ];
  const time = total.seconds === undefined ? '' : duration(total.seconds);
  return [
    total.tier,
    providerLine(total),
    ...counts.map((count) => count?.toLocaleString('en') ?? ''),
    time,
    costOf(total),
  ];
}

export function dayLine({ tier, tokens, cost_usd, day_tokens, day_usd }: DayView): string {
  const spent = day_usd === undefined ? costOf({ cost_usd }) : `${dollars(cost_usd ?? 0)} of ${dollars(day_usd)}`;
  const used =
    day_tokens === undefined
      ? counted(tokens, 'token')
      : `${tokens.toLocaleString('en')} of ${counted(day_tokens, 'token')}`;
  return `Today (UTC), ${tier}: ${[spent, used].filter(Boolean).join(', ')}.`;
}

/** Each task after its parent, with how deep it is. */
export function asTree(tasks: TaskView[]): { task: TaskView; depth: number }[] {
  const ids = new Set(tasks.map(({ task_id }) => task_id));
  const under = (parent: string | undefined, depth: number): { task: TaskView; depth: number }[] =>
    tasks
      .filter(({ parent_id = '' }) => (ids.has(parent_id) ? parent_id : undefined) === parent)
      .flatMap((task) => [{ task, depth }, ...under(task.task_id, depth + 1)]);
  return under(undefined, 0);
}

/** Control and direction characters could redraw a terminal, or make a command read as another. */
export const visible = (text: string): string =>
  text.replace(
    /(?![\n\t]|\r\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
