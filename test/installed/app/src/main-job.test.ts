import { CircuitBreaker, CircuitBreakerRegistry, type BreakerOptions } from 'nestjs-firebreak';
import { deepEqual, equal, ok } from 'node:assert/strict';
import { test } from 'node:test';
import { LoopbackApi, PricesModule } from './prices.module.js';
import { serve, skip } from './serve.js';

test('an outage brings fallbacks and a 503 with Retry-After, and a probe ends it', async (t) => {
  const { app, get } = await serve(t, PricesModule);
  const api = app.get(LoopbackApi);
  const breaker = app.get(CircuitBreakerRegistry).get('prices');
  const answers = async () => [(await get('/prices/estimate')).text, (await get('/prices/label')).text];
  deepEqual(await answers(), ['42', '42 euros']);

  api.status = 500;
  deepEqual(await answers(), ['40', 'unknown']);
  equal((await get('/prices/exact')).status, 500);
  equal(breaker.state, 'open');

  const { status, retryAfter, text } = await get('/prices/exact');
  deepEqual([status, JSON.parse(text).code], [503, 'CIRCUIT_OPEN']);
  ok(Number(retryAfter) > 30 && Number(retryAfter) <= 60, `Retry-After is ${retryAfter}`);
  deepEqual(await answers(), ['40', 'unknown']);
  equal(api.calls, 5);

  api.status = 200;
  skip(t, 60_000);
  equal((await get('/prices/exact')).text, '42');
  equal(breaker.state, 'closed');
});

// These two must stay compile errors. If the package's types decay to `any`, the compiler says so.
// @ts-expect-error There is no such option.
export const misspelt: BreakerOptions = { timeOut: '1s' };

export class Synchronous {
  // @ts-expect-error A synchronous method cannot be protected.
  @CircuitBreaker()
  method() {
    return 1;
  }
}
