import type { Traffic } from '../api.js';

/** From the bottom of a stack to its top. Each has a colour of the same name in the styles. */
const OUTCOMES: [keyof Traffic, string][] = [
  ['successes', 'Succeeded'],
  ['failures', 'Failed'],
  ['rejected', 'Refused'],
  ['ignored', 'Ignored'],
];

export interface Layer {
  outcome: keyof Traffic;
  label: string;
  values: number[];
  /** Its values plus those of the layers below. */
  tops: number[];
}

export function stack(rates: Traffic<number[]>): Layer[] {
  let tops: number[] = [];
  return OUTCOMES.map(([outcome, label]) => {
    tops = rates[outcome].map((value, step) => value + (tops[step] ?? 0));
    return { outcome, label, values: rates[outcome], tops };
  });
}
