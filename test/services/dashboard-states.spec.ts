import { afterEach, beforeEach, expect, test, jest } from '@jest/globals';
import { Controller, Get, UseInterceptors } from '@nestjs/common';
import { CircuitBreakerInterceptor } from 'nestjs-firebreak';
import { BehaviorSubject } from 'rxjs';
import { EventLoopWatch } from '../../libs/circuit-breaker/src/shedding/event-loop.js';
import { never, outcomeOf, play } from '../support/calls.js';
import { itemOf, page, region, rows, shows } from '../support/chromium.js';
import { CLOCKS_ONLY, startDashboard } from '../support/dashboard.js';

// Only the app's clock is fake. So a page gets one view as it loads, and no more unless a test lets time pass.
beforeEach(() => jest.useFakeTimers({ ...CLOCKS_ONLY, now: new Date(2030, 2, 4, 9, 0, 0) }));
afterEach(() => jest.useRealTimers());

const verdict = () => region('Chosen breaker').innerText();
const refused = () => Promise.reject(Object.assign(new Error('secret'), { code: 'ECONNREFUSED' }));

test('an incident that is over has one entry with its date, duration, cause and counts', async () => {
  const { url, registry } = await startDashboard({ breakers: { payments: { openFor: '90s', recovery: 'immediate' } } });
  const payments = registry.get('payments');
  for (let call = 0; call < 74; call++) await outcomeOf(payments.execute(refused));
  jest.advanceTimersByTime(90_000);
  await play(payments, 'S');
  jest.advanceTimersByTime(60_000);

  await page.goto(url);
  expect(await itemOf('Incidents', 'payments').innerText()).toMatch(
    /Mar 4, 09:00:00\s+payments\s+lasted 90 s\s+.*in a row.*ECONNREFUSED\s+72 calls refused/,
  );
  expect(await verdict()).toMatch(/72 refusals in all[^]*72 because the circuit was open/);
});

test('an outage is said in plain words, and dated by its first trip across relapses', async () => {
  const { url, registry } = await startDashboard({
    breakers: { payments: { openFor: '1m', recovery: { steps: ['99%'], stepFor: '1h' } } },
  });
  await play(registry.get('payments'), 'FF');
  jest.advanceTimersByTime(60_000);
  await play(registry.get('payments'), 'S');
  for (let call = 0; call < 5; call++) await outcomeOf(registry.get('payments').execute(refused));

  await page.goto(url);
  const text = await verdict();
  expect(text).toMatch(/Calls are refused[^]*Tripped on Mar 4, 09:00:00 \(60 s ago\).*1 relapse/);
  expect(text).toContain('Last failure: ECONNREFUSED, on Mar 4, 09:01:00');
  expect(text).not.toContain('secret');
});

test('a pool is closed since it last had no closed target, not since a target came back', async () => {
  const { url, registry } = await startDashboard({ breakers: { pool: { targets: ['a', 'b'] } } });
  const targets = ['a', 'b'].map((target) => registry.get('pool').forKey(target));
  for (const target of targets) {
    target.forceOpen();
    jest.advanceTimersByTime(60_000);
    target.reset();
  }
  await page.goto(url);
  expect(await verdict()).toContain('Closed since Mar 4, 09:00:00');

  for (const target of targets) target.forceOpen();
  for (const target of targets) {
    jest.advanceTimersByTime(60_000);
    target.reset();
  }
  await page.reload();
  expect(await verdict()).toContain('Closed since Mar 4, 09:03:00');
});

/** Shows the page a recovery whose figures would take a long simulation to bring about. */
async function showRecovering(figures) {
  const { url, view } = await startDashboard();
  const shown = await view();
  Object.assign(shown.detail, { state: 'recovering', standing: 'recovering', ...figures });
  await page.route('**/api/events*', (route) =>
    route.fulfill({ contentType: 'text/event-stream', body: `data: ${JSON.stringify(shown)}\n\n` }),
  );
  await page.goto(url);
}

test('a limit below one call is said to space calls out', async () => {
  await showRecovering({ admitting: { share: 0.53, limit: 0.4 } });
  expect(await verdict()).toContain('Admitting 53% of calls, one at a time with pauses between them');
});

test('calls that wait are counted beside the share that is admitted', async () => {
  await showRecovering({ admitting: { share: 0.1, limit: 4 }, queued: 66 });
  expect(await verdict()).toContain('Admitting 10% of calls, 4 at a time · 66 calls waiting');
});

test('our own timeout is not shown as a status that the dependency sent', async () => {
  const { url, registry } = await startDashboard({ breakers: { payments: { timeout: 5 } } });
  const calls = [1, 2].map(() => outcomeOf(registry.get('payments').execute(never)));
  jest.advanceTimersByTime(10);
  await Promise.all(calls);
  await page.goto(url);
  expect(await verdict()).toContain('Last failure: a timeout');
  expect(await itemOf('Incidents', 'payments').innerText()).toMatch(/last failure: a timeout$/m);
});

test('a circuit that limits calls because of a queue says so', async () => {
  const lastTrip = { rule: 'queueing', value: 900, threshold: 100, at: new Date().toISOString() };
  await showRecovering({ lastTrip, admitting: { share: 0.5, limit: 4 } });
  expect(await verdict()).toMatch(/Calls are being limited\s+.*growing queue.*4 at a time/);
});

test('a dependency that hangs is degraded, with a badge that says so and its calls in flight', async () => {
  const { url, registry } = await startDashboard({ breakers: { payments: { timeout: false } } });
  for (let call = 0; call < 86; call++) void registry.get('payments').execute(never);
  jest.advanceTimersByTime(10_000);

  await page.goto(url);
  expect(await rows().innerText()).toMatch(
    /payments\s+degraded\s+86 calls in flight, and none has ended for 8 s\s+86 in flight/,
  );
  expect(await rows().locator('.badge').getAttribute('data-tone')).toBe('degraded');
});

test('refusals while the circuit is closed are shown with their reason', async () => {
  @Controller()
  @UseInterceptors(CircuitBreakerInterceptor('inbound', { shed: true }))
  class Routes {
    @Get()
    get() {}
  }
  const { origin, url, registry } = await startDashboard({
    root: { controllers: [Routes] },
    breakers: { inbound: {}, limited: { rateLimit: { limit: 1, per: '1h' } } },
  });
  await play(registry.get('limited'), 'SSSS');
  await play(registry.get('inbound'), 'S'.repeat(19));
  // The rule that finds an overload has its own spec.
  jest.spyOn(EventLoopWatch.shared, 'admit').mockReturnValueOnce(false);
  expect(await (await fetch(origin)).json()).toMatchObject({ code: 'OVERLOADED' });
  jest.advanceTimersByTime(2000);

  await page.goto(url);
  await shows('Breakers', '75% of calls refused in the last 10 s, because the rate limit was reached');
  expect(await rows().last().innerText()).toContain(
    '5% of calls refused in the last 10 s, because this instance was overloaded',
  );
});

test('streams that are flowing are not taken for a hang', async () => {
  const { url, registry } = await startDashboard({ breakers: { feed: {} } });
  registry
    .get('feed')
    .observe(() => new BehaviorSubject(1))
    .subscribe();
  jest.advanceTimersByTime(10_000);

  await page.goto(url);
  expect(await rows().innerText()).toMatch(/feed\s+closed\s+1 in flight$/);
});
