import type { Spent } from '../model/records/task.ts';
import { addDollars } from './budgets.ts';

/** What a task or a tier has used, and how the tier's tasks have ended. */
export type Amounts = Spent & Partial<Record<'tasks' | 'ms' | 'passed_first' | 'passed_revised' | 'escalated', number>>;

const FIELDS = [
  'tasks',
  'passed_first',
  'passed_revised',
  'escalated',
  'ms',
  'turns',
  'input_tokens',
  'output_tokens',
  'cached_tokens',
] as const;

/** What is unknown on both sides stays unknown. */
export function sum(a: Amounts = {}, b: Amounts = {}): Amounts {
  const known = FIELDS.filter((field) => (a[field] ?? b[field]) !== undefined);
  const cost_usd = addDollars(a.cost_usd, b.cost_usd);
  return {
    ...Object.fromEntries(known.map((field) => [field, (a[field] ?? 0) + (b[field] ?? 0)])),
    ...(cost_usd !== undefined && { cost_usd }),
    ...((a.estimated || b.estimated) && { estimated: true }),
  };
}
