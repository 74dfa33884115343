import { expect, it } from '@jest/globals';
import { PacedSlots } from './paced-slots.js';

/** The calls that 10 paced slots admit in a minute, if one is offered each millisecond and answered in `latencyMs`. */
function admitted(usualMs: number, latencyMs: number) {
  const slots = new PacedSlots(10, usualMs, 0);
  const out = [];
  let calls = 0;
  for (let now = 0; now < 60_000; now++) {
    while (out[0]?.startedAt + latencyMs <= now) slots.giveBack(out.shift());
    if (!slots.hasRoom(true, now)) continue;
    out.push({ startedAt: now, latencyMs, outcome: 'success' });
    slots.take(out.at(-1), true, now);
    calls++;
  }
  return calls;
}

it('does not keep the pace of a queue that had passed for the usual latency', () => {
  expect(admitted(4000, 100)).toBeGreaterThan(admitted(100, 100) / 3);
  expect(admitted(4000, 100)).toBeLessThanOrEqual(admitted(100, 100));
});
