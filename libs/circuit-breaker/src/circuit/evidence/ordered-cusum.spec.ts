import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { OrderedCusum } from './ordered-cusum.js';

/** The greatest sum of a stretch of settled calls that holds the one at `index`. */
function leadThrough(values: readonly (number | undefined)[], index: number): number {
  const reach = (step: number): number => {
    let best = 0;
    for (let at = index + step, sum = 0; values[at] !== undefined; at += step)
      best = Math.max(best, (sum += values[at]!));
    return best;
  };
  return reach(-1) + values[index]! + reach(1);
}

it('gives the lead in the order calls began, whatever the order in which they end', () => {
  const call = fc.record({ value: fc.constantFrom(-1, 0, 1), endsAt: fc.nat(50) });
  fc.assert(
    fc.property(fc.array(call, { maxLength: 45, size: 'max' }), (calls) => {
      const lead = new OrderedCusum();
      const begun = calls.map((each, index) => ({ ...each, index, place: lead.begin(0) }));
      const settled: (number | undefined)[] = [];
      for (const { value, index, place } of begun.sort((a, b) => a.endsAt - b.endsAt)) {
        settled[index] = value;
        expect(lead.settle(place, value)).toBe(leadThrough(settled, index));
      }
    }),
    { seed: 1 },
  );
});

it('stops waiting for a call after a minute, and still counts its result', () => {
  const lead = new OrderedCusum();
  lead.settle(lead.begin(0), 1);
  const hung = lead.begin(0);
  expect(lead.settle(lead.begin(1000), 1)).toBe(1);
  expect(lead.settle(lead.begin(62_000), 1)).toBe(3);
  expect(lead.settle(hung, 1)).toBe(4);
});

it('waits a full minute for a call, however long the process has run', () => {
  const lead = new OrderedCusum();
  lead.settle(lead.begin(3_600_000), 1);
  lead.begin(3_600_000);
  expect(lead.settle(lead.begin(3_660_000), 1)).toBe(1);
});

it('is blank only with no call in flight and no failure to make up for', () => {
  const lead = new OrderedCusum();
  const states = [lead.isBlank];
  for (const value of [1, -1]) {
    const place = lead.begin(0);
    states.push(lead.isBlank);
    lead.settle(place, value);
    states.push(lead.isBlank);
  }
  expect(states).toEqual([true, false, false, false, true]);
});
