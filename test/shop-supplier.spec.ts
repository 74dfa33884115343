import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import { Shop } from './support/shop.js';
import { skipTime } from './support/skip-time.js';
import { until } from './support/until.js';

const INSTANCES = ['supplier-1', 'supplier-2', 'supplier-3'];

let shop: Shop;
beforeEach(async () => void (shop = await Shop.start()));
afterEach(() => shop.app.close());

async function browse(times: number) {
  for (let visit = 0; visit < times; visit++) {
    const { status, body } = await shop.get('/products');
    expect([status, body.length]).toEqual([200, 3]);
  }
}

async function callsByInstance() {
  const { body } = await shop.get('/fakes');
  return INSTANCES.map((name) => body[name].calls);
}

describe("the sample shop's supplier", () => {
  it('spreads calls over its three instances', async () => {
    await browse(9);
    expect(await callsByInstance()).toEqual([3, 3, 3]);
  });

  it('fails over from a broken instance, leaves it alone, and takes it back once it heals', async () => {
    const stateOfSecond = async () => (await shop.snapshot('supplier')).targets[1].state;
    await shop.make('fail', 'supplier-2');
    await until(async () => (await browse(1), (await stateOfSecond()) === 'open'));
    await browse(6);
    expect((await shop.fake('supplier-2')).calls).toBe(5);
    expect(await shop.health()).toMatchObject({ http: 200, status: 'degraded' });

    await shop.make('heal', 'supplier-2');
    skipTime(5000);
    await until(async () => (await browse(3), (await stateOfSecond()) === 'closed'));
    expect((await shop.health()).status).toBe('up');
    // Every answer was fresh: the cache hid nothing.
    expect((await shop.snapshot('supplier')).totals).toMatchObject({ failures: 5, fallbacks: 0 });
  }, 60_000);

  it('fails over from an instance that hangs', async () => {
    await shop.make('hang', 'supplier-1');
    await browse(1);
    expect(await callsByInstance()).toEqual([1, 1, 0]);
    expect((await shop.snapshot('supplier')).totals).toMatchObject({ timeouts: 1, fallbacks: 0 });
  });

  it('serves the last good catalogue, and still sells, with every instance down', async () => {
    const { body: catalogue } = await shop.get('/products');
    await shop.make('fail', ...INSTANCES);
    await until(async () => {
      expect(await shop.get('/products')).toMatchObject({ status: 200, body: catalogue });
      return (await shop.snapshot('supplier')).state === 'open';
    });
    const calls = await callsByInstance();
    expect((await shop.checkOut()).status).toBe(201);
    expect(await callsByInstance()).toEqual(calls);
  });

  it("answers 502, without the supplier's address, when it has never seen a catalogue", async () => {
    await shop.make('fail', ...INSTANCES);
    expect((await shop.get('/products')).body).toEqual({ statusCode: 502, message: 'Bad Gateway' });
    expect(await callsByInstance()).toEqual([1, 1, 1]);
  });
});
