import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import { Shop } from './support/shop.js';
import { skipTime } from './support/skip-time.js';
import { until } from './support/until.js';

let shop: Shop;
beforeEach(async () => void (shop = await Shop.start()));
afterEach(() => shop.app.close());

describe("the sample shop's payments", () => {
  it.each([
    ['fail', 502],
    ['hang', 504],
  ] as const)('are sent once when they %s, though their breaker has retry', async (action, status) => {
    await shop.make(action, 'payments');
    expect((await shop.checkOut()).status).toBe(status);
    await until(async () => (await shop.fake('payments')).waiting === 0);
    expect((await shop.fake('payments')).calls).toBe(1);
    expect((await shop.snapshot('payments')).totals).toMatchObject({ failures: 1, retries: 0 });
  });

  it('take /health down while their circuit is open, and it comes back with no traffic', async () => {
    await shop.make('fail', 'payments');
    for (let order = 0; order < 5; order++) await shop.checkOut();
    expect(await shop.health()).toMatchObject({ http: 503, status: 'down' });
    skipTime(5000);
    await until(async () => (await shop.health()).http === 200);
    expect((await shop.fake('payments')).calls).toBe(5);
  });
});
