import type { VNode } from 'preact';
import type { SpendView } from '../../core/views/schemas.ts';

/** As many as the style sheet has. */
const COLOURS = 8;

const colourOf = (at: number): string => `series-${at % COLOURS}`;

export const Legend = ({ tiers }: { tiers: string[] }): VNode => (
  <ul class="legend">
    {tiers.map((tier, at) => (
      <li key={tier}>
        <i class={colourOf(at)} />
        {tier}
      </li>
    ))}
  </ul>
);

interface PlotProps {
  title: string;
  days: SpendView[];
  tiers: string[];
  field: 'cost_usd' | 'tokens';
  format(amount: number): string;
}

/** One bar for each day, with the tiers stacked in it. */
export function Plot({ title, days, tiers, field, format }: PlotProps): VNode {
  const sums = days.map((day) => day.tiers.reduce((sum, spent) => sum + (spent[field] ?? 0), 0));
  const most = Math.max(...sums);
  const total = format(sums.reduce((a, b) => a + b));
  return (
    <figure>
      <figcaption>
        <strong>{title}</strong>{' '}
        <span class="quiet">
          {total} in {days.length} days
        </span>
      </figcaption>
      <p class="axis">{format(most)}</p>
      <div class="plot" role="img" aria-label={`${title} by day and tier, at most ${format(most)} a day`}>
        {days.map(({ day, tiers: spending }) => (
          <div key={day}>
            {spending.map(({ tier, [field]: amount }) =>
              amount ? (
                <i
                  key={tier}
                  class={colourOf(tiers.indexOf(tier))}
                  style={{ height: `${(100 * amount) / most}%` }}
                  title={`${day}, ${tier}: ${format(amount)}`}
                />
              ) : undefined,
            )}
          </div>
        ))}
      </div>
      <p class="axis">
        <span>{days[0]?.day}</span>
        <span>today</span>
      </p>
    </figure>
  );
}
