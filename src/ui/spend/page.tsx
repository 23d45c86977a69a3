import type { VNode } from 'preact';
import { dollars } from '../../core/util/text.ts';
import type { DayView, SpendView, TierUsageView } from '../../core/views/schemas.ts';
import { costOf, counted, USAGE_COLUMNS, usageRow } from '../../format.ts';
import { useLive } from '../live.ts';
import { Panel, ProblemNote } from '../parts/panel.tsx';
import { Table } from '../parts/table.tsx';
import { Legend, Plot } from './plot.tsx';

const DAYS = 30;

const grouped = (count: number): string => count.toLocaleString('en');

interface GaugeProps {
  label: string;
  value: number;
  most: number | undefined;
  format(amount: number): string;
  unit?: string;
}

const Gauge = ({ label, value, most, format, unit = '' }: GaugeProps): VNode => (
  <div class="gauge">
    {most === undefined ? `${format(value)}${unit}, with no limit` : `${format(value)} of ${format(most)}${unit}`}
    {most !== undefined && value >= most && <span class="badge failed">spent</span>}
    {most !== undefined && (
      <meter aria-label={label} value={value} max={most} low={0.75 * most} high={0.99 * most} optimum={0} />
    )}
  </div>
);

const Today = ({ day: { tier, tokens, cost_usd, day_tokens, day_usd } }: { day: DayView }): VNode => (
  <li>
    <strong>{tier}</strong>
    {(cost_usd ?? day_usd) !== undefined && (
      <Gauge label={`Dollars of ${tier}`} value={cost_usd ?? 0} most={day_usd} format={dollars} />
    )}
    <Gauge label={`Tokens of ${tier}`} value={tokens} most={day_tokens} format={grouped} unit=" tokens" />
  </li>
);

/** A tier has one total for each gateway and model that it has used. */
function PassRate({ tier, totals }: { tier: string; totals: TierUsageView[] }): VNode | null {
  const sum = (field: 'tasks' | 'passed_first' | 'passed_revised'): number =>
    totals.reduce((all, total) => all + (total.tier === tier ? (total[field] ?? 0) : 0), 0);
  const [tasks, first] = [sum('tasks'), sum('passed_first')];
  const passed = first + sum('passed_revised');
  if (tasks === 0) return null;
  return (
    <li>
      <strong>{tier}</strong>
      <div class="gauge">
        {Math.round((100 * passed) / tasks)}% of {counted(tasks, 'task')}, {grouped(first)} at the first go
        <meter aria-label={`Pass rate of ${tier}`} value={passed} max={tasks} />
      </div>
    </li>
  );
}

function ByDay({ days, tiers }: { days: SpendView[]; tiers: string[] }): VNode {
  const spending = tiers.filter((name) => days.some((day) => day.tiers.some(({ tier }) => tier === name)));
  if (spending.length === 0) return <p class="quiet">Nothing has been spent in the last {DAYS} days.</p>;
  const rows = days
    .toReversed()
    .flatMap(({ day, tiers }) => tiers.map((spent) => [day, spent.tier, costOf(spent), grouped(spent.tokens)]));
  return (
    <>
      <Legend tiers={spending} />
      <div class="halves">
        <Plot title="Cost" days={days} tiers={spending} field="cost_usd" format={dollars} />
        <Plot title="Tokens" days={days} tiers={spending} field="tokens" format={grouped} />
      </div>
      <details>
        <summary>The same as a table</summary>
        <Table columns={['Day', 'Tier', 'Cost', 'Tokens']} rows={rows} empty="" />
      </details>
    </>
  );
}

export function SpendPage(): VNode {
  const { data, problem } = useLive('usage', (client, options) => client.usage({ days: DAYS }, options));
  if (!data) return <ProblemNote problem={problem} />;
  const { tiers: totals, today = [], days = [] } = data;
  const tiers = [...new Set(totals.map(({ tier }) => tier))];
  return (
    <>
      <Panel title="By day (UTC)">
        <ByDay days={days} tiers={tiers} />
      </Panel>
      <div class="halves">
        <Panel title="Today (UTC)">
          {today.length === 0 && (
            <p class="quiet">Nothing has been spent today, and no tier has a budget for the day.</p>
          )}
          <ul class="spaced">
            {today.map((day) => (
              <Today key={day.tier} day={day} />
            ))}
          </ul>
        </Panel>
        <Panel title="Pass rate">
          {totals.every(({ tasks }) => tasks === 0) && <p class="quiet">No task has ended yet.</p>}
          <ul class="spaced">
            {tiers.map((tier) => (
              <PassRate key={tier} tier={tier} totals={totals} />
            ))}
          </ul>
        </Panel>
      </div>
      <Panel title="Totals">
        <Table columns={USAGE_COLUMNS} rows={totals.map(usageRow)} empty="Nothing has been used yet." />
      </Panel>
    </>
  );
}
