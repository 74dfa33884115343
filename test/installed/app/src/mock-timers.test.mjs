import 'reflect-metadata';
import { CircuitBreakerRegistry } from 'nestjs-firebreak';
import { equal, rejects } from 'node:assert/strict';
import { test } from 'node:test';

test('the mock timers of node:test drive a timeout, and hold up no loop of refusals', async (t) => {
  t.mock.timers.enable();
  const options = { timeout: '1h', trip: { consecutiveFailures: 1 }, openFor: '1h' };
  const breaker = new CircuitBreakerRegistry({ logger: false }).register('prices', options);
  const hang = () => breaker.execute(() => new Promise(() => {}));
  const timedOut = rejects(hang(), { code: 'CALL_TIMEOUT' });
  t.mock.timers.tick(3_600_000);
  await timedOut;
  equal(breaker.state, 'open');
  for (let call = 0; call < 100; call++) await rejects(hang(), { code: 'CIRCUIT_OPEN' });
});
