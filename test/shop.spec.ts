import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import { CircuitBreakerRegistry } from 'nestjs-firebreak';
import { Shop } from './support/shop.js';
import { skipTime } from './support/skip-time.js';
import { until } from './support/until.js';

let shop: Shop;
beforeEach(async () => void (shop = await Shop.start()));
afterEach(() => shop.app.close());

describe('the sample shop', () => {
  it('rides out an outage: trip, refusal, fallback, health, probe and recovery', async () => {
    const states: string[] = [];
    shop.app.get(CircuitBreakerRegistry).events$.subscribe((event) => {
      if (event.type === 'state-change' && event.breaker === 'shippingQuotes') states.push(event.to);
    });
    const isHalfOpen = async () => (await shop.snapshot('shippingQuotes')).state === 'half-open';
    expect((await shop.get('/products/1')).body.recommendations).toHaveLength(2);
    expect(await shop.checkOut()).toMatchObject({ status: 201, body: { totalCents: 3999 } });
    expect(await shop.health()).toMatchObject({ http: 200, status: 'up' });

    // The first checkout makes three attempts. The second's two open the circuit, which stops its third.
    await shop.make('fail', 'shipping');
    expect(await shop.checkOut()).toMatchObject({ status: 503, retryAfter: null });
    expect((await shop.fake('shipping')).calls).toBe(1 + 3);
    expect((await shop.checkOut()).status).toBe(503);
    expect(await shop.snapshot('shippingQuotes')).toMatchObject({
      state: 'open',
      lastTrip: { rule: 'consecutiveFailures', value: 5 },
    });

    // While it is open, checkout is refused without a call to shipping, and nobody is charged.
    const refusal = { status: 503, retryAfter: expect.stringMatching(/^[1-5]$/), body: { code: 'CIRCUIT_OPEN' } };
    expect(await Promise.all([1, 2, 3].map(() => shop.checkOut()))).toMatchObject([refusal, refusal, refusal]);
    expect((await shop.get('/fakes')).body).toMatchObject({ shipping: { calls: 1 + 5 }, payments: { calls: 1 } });
    expect(await shop.health()).toMatchObject({
      http: 200,
      status: 'degraded',
      breakers: { shippingQuotes: { state: 'open' }, payments: { state: 'closed' } },
    });

    // One probe finds it still down.
    skipTime(5000);
    await until(isHalfOpen);
    expect((await shop.checkOut()).status).toBe(503);
    expect((await shop.fake('shipping')).calls).toBe(1 + 5 + 1);

    await shop.make('heal', 'shipping');
    skipTime(5000);
    await until(isHalfOpen);
    await until(async () => {
      expect((await shop.checkOut()).status).toBe(201);
      return (await shop.health()).status === 'up';
    });
    expect(states).toEqual(['open', 'half-open', 'open', 'half-open', 'recovering', 'closed']);
  }, 60_000);

  it('serves pages without recommendations while they fail, and stops asking for them', async () => {
    await shop.make('fail', 'recommendations');
    for (let visit = 0; visit < 8; visit++) {
      expect(await shop.get('/products/1')).toMatchObject({ status: 200, body: { id: '1', recommendations: [] } });
    }
    expect((await shop.fake('recommendations')).calls).toBe(5);
    expect((await shop.snapshot('recommendations')).totals).toMatchObject({ failures: 5, rejected: 3 });
    expect((await shop.get('/status')).body).toMatchObject({ recommendations: 'open', supplier: 'closed' });
  });

  it('gives up on recommendations that hang, and closes their connection', async () => {
    await shop.make('hang', 'recommendations');
    expect(await shop.get('/products/1')).toMatchObject({ status: 200, body: { recommendations: [] } });
    await until(async () => (await shop.fake('recommendations')).waiting === 0);
    expect((await shop.fake('recommendations')).calls).toBe(1);
    expect((await shop.snapshot('recommendations')).totals.timeouts).toBe(1);
  });

  it('waits for a dependency that is only slow', async () => {
    await shop.make('slow', 'shipping');
    expect((await shop.checkOut()).status).toBe(201);
    expect((await shop.snapshot('shippingQuotes')).latency.mean).toBeGreaterThan(600);
  });

  it("holds a customer's mistakes against no dependency", async () => {
    expect((await shop.get('/products/9')).status).toBe(404);
    expect((await shop.post('/checkout', { productId: '9', postcode: 'X' })).status).toBe(404);
    expect(await shop.post('/checkout', { productId: '1' })).toMatchObject({
      status: 400,
      body: { message: [expect.stringContaining('postcode')] },
    });
    expect((await shop.snapshot('supplier')).totals).toMatchObject({ successes: 2, failures: 0 });
    expect((await shop.fake('shipping')).calls).toBe(0);
  });

  it.each([
    ['/fakes/constructor/fail', 'supplier-3'],
    ['/fakes/shipping/explode', 'fail, hang, slow, heal'],
  ])('answers POST %s with the names that exist', async (path, hint) => {
    expect(await shop.post(path)).toMatchObject({ status: 404, body: { message: expect.stringContaining(hint) } });
  });

  it('leads a browser to the dashboard, with every breaker on it', async () => {
    expect(await (await fetch(shop.url)).text()).toMatch(/^<!doctype html>/i);
    const board = JSON.stringify((await shop.get('/breakers/api/breakers')).body);
    for (const name of ['recommendations', 'shippingQuotes', 'payments', 'supplier']) expect(board).toContain(name);
  });

  it('answers 404 for a breaker that does not exist', async () => {
    expect((await shop.get('/status/nothing')).status).toBe(404);
  });
});
