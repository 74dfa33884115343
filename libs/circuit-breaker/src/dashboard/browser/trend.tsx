import type { JSX } from 'preact';
import type { Traffic } from '../api.js';
import { stack } from './outcomes.js';

/** A row's calls by outcome, as stacked bars. Plain SVG, because a list may hold a thousand. */
export function Trend({ trend }: { trend: Traffic<number[]> }): JSX.Element {
  const layers = stack(trend);
  const { tops: totals } = layers.at(-1)!;
  const most = Math.max(...totals) || 1;
  return (
    <svg class="trend" viewBox={`0 0 ${totals.length} 1`} preserveAspectRatio="none" aria-hidden="true">
      {layers.map(({ outcome, values, tops }) => (
        <path
          key={outcome}
          class={outcome}
          d={values
            .map((value, step) => (value > 0 ? `M${step},${1 - tops[step]! / most}h.8v${value / most}h-.8z` : ''))
            .join('')}
        />
      ))}
    </svg>
  );
}
