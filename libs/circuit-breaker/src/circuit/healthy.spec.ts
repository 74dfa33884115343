// A million calls take too long through promises and fake timers, so these drive the state machine itself.
import { expect, it } from '@jest/globals';
import { seeded } from '../../../../bench/outages/random.js';
import { bareCircuit, permitFor } from '../../../../test/support/bare-circuit.js';

it.each([
  { errors: 0.05, rate: 200, burst: 1, latencyMs: 40 },
  { errors: 0.05, rate: 200, burst: 100, latencyMs: 40 },
  { errors: 0.05, rate: 1 / 60, burst: 1, latencyMs: 40 },
  { errors: 0.3, rate: 1, burst: 1, latencyMs: 40 },
])('refuses none of a million calls with %j', ({ errors, rate, burst, latencyMs }) => {
  const { log } = Math;
  const random = seeded(1, 0);
  const circuit = bareCircuit();
  /** The call that ends first is last. */
  const running = [];
  let refused = 0;
  for (let offered = 0, now = 0; offered < 1_000_000; offered++) {
    if (offered % burst === 0) now -= (log(1 - random()) * 1000 * burst) / rate;
    while (running.length > 0 && running.at(-1)!.endsAt <= now) {
      const call = running.pop()!;
      circuit.measure(call, call.result, call.result, call.endsAt);
      circuit.record(call, call.result, call.endsAt);
    }
    const result = random() < errors ? 'failure' : 'success';
    const endsAt = now + (result === 'failure' ? 2 : latencyMs * (0.5 + random()));
    const call = Object.assign(permitFor(circuit, now), { result, endsAt });
    if (circuit.admit(call, now) === 'pass') {
      circuit.start(call, true, now);
      running.splice(running.findLastIndex((other) => other.endsAt > endsAt) + 1, 0, call);
    } else refused++;
  }
  expect(refused).toBe(0);
});
