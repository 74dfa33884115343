import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { OrderedCusum, Position } from './ordered-cusum.js';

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
      const begun = calls.map((each, index) => ({ ...each, index, place: new Position() }));
      for (const { place } of begun) lead.begin(place);
      const settled: (number | undefined)[] = [];
      for (const { value, index, place } of begun.sort((a, b) => a.endsAt - b.endsAt)) {
        settled[index] = value;
        expect(lead.settle(place, value)).toBe(leadThrough(settled, index));
      }
    }),
    { seed: 1 },
  );
});

it('lists the calls in flight, and still counts the result of one that it has let go', () => {
  const lead = new OrderedCusum();
  const [before, hung, later] = [new Position(), new Position(), new Position()];
  for (const call of [before, hung, later]) lead.begin(call);
  expect([lead.settle(before, 1), lead.settle(later, 1)]).toEqual([1, 1]);
  expect([...lead]).toEqual([hung]);
  expect([lead.settle(hung, 0), lead.settle(hung, 1), lead.size]).toEqual([2, 3, 0]);
});
