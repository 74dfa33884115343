import { describe, expect, it } from '@jest/globals';
import { Controller, Get, Injectable, UseInterceptors } from '@nestjs/common';
import { once } from 'node:events';
import { Agent, createServer, get } from 'node:http';
import { text } from 'node:stream/consumers';
import { CircuitBreaker, CircuitBreakerInterceptor, Signal, Target } from 'nestjs-firebreak';
import { boot, closedAfterTest, registryOf, root, serve } from '../nest/support.js';
import { skipTime } from '../support/skip-time.js';
import { until } from '../support/until.js';

const CALLERS = 16;

/** A server that can die, hang and come back on the same port. It adds each request's id to `arrived`. */
async function startInstance(arrived: string[]) {
  let isHung = false;
  const server = createServer((request, response) => {
    arrived.push(request.url);
    if (!isHung) response.end('ok');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const kill = () => server.close().closeAllConnections();
  return closedAfterTest({
    url: `http://127.0.0.1:${port}`,
    kill,
    close: kill,
    hang: () => void (isHung = true),
    async restore() {
      isHung = false;
      if (!server.listening) await once(server.listen(port, '127.0.0.1'), 'listening');
    },
  });
}

async function startPool(options) {
  const arrived: string[] = [];
  const attempts: { target: string; at: number }[] = [];
  const errors = [];
  const instances = await Promise.all([1, 2, 3].map(() => startInstance(arrived)));
  const agent = new Agent({ keepAlive: true });

  @Injectable()
  class Supplier {
    @CircuitBreaker('supplier')
    async order(id: number, @Target() target?: string, @Signal() signal?: AbortSignal) {
      attempts.push({ target, at: performance.now() });
      return text(
        await new Promise((...ends) => get(`${target}/${id}`, { agent, signal }, ends[0]).on('error', ends[1])),
      );
    }
  }
  const supplier = { targets: instances.map(({ url }) => url), timeout: '1s', ...options };
  const app = await boot({ imports: [root({ breakers: { supplier } })], providers: [Supplier] });
  const service = app.get(Supplier);
  let ids = 0;

  /** Keeps callers busy until the condition holds, for 20 s at most. */
  async function loadUntil(isDone: () => boolean) {
    const giveUpAt = performance.now() + 20_000;
    const caller = async () => {
      while (!isDone() && performance.now() < giveUpAt) await service.order(ids++).catch((error) => errors.push(error));
    };
    await Promise.all(Array.from({ length: CALLERS }, caller));
    expect(isDone()).toBe(true);
  }
  /** The attempts that so many calls make. */
  async function load(calls: number) {
    const [from, last] = [attempts.length, ids + calls];
    await loadUntil(() => ids >= last);
    return attempts.slice(from);
  }
  return { registry: registryOf(app), instances, arrived, attempts, errors, load, loadUntil };
}

const shareOf = ({ url }, attempts) => attempts.filter(({ target }) => target === url).length / attempts.length;

describe('a pool of three real servers under load', () => {
  it('with retry hides a dead and a hung server from callers, spares them, and takes each back in a ramp', async () => {
    const { registry, instances, attempts, errors, load, loadUntil } = await startPool({ retry: { attempts: 3 } });
    const [dead, hung] = instances;
    const returnedAt = new Map<string, number>();
    registry.events$.subscribe((event) => event.to === 'recovering' && returnedAt.set(event.target, performance.now()));

    const killedAt = until(() => attempts.length > 300).then(() => (dead.kill(), attempts.length));
    await load(3000);
    const oneDown = attempts.slice(await killedAt);
    expect(shareOf(dead, oneDown)).toBeLessThan(0.03);
    hung.hang();
    const bothDown = await load(3000);
    for (const down of [dead, hung]) expect(shareOf(down, bothDown)).toBeLessThan(0.03);

    await Promise.all([dead.restore(), hung.restore()]);
    await loadUntil(() => returnedAt.size === 2 && performance.now() > Math.max(...returnedAt.values()) + 1000);
    const [last, lastAt] = [...returnedAt].at(-1);
    const firstSecond = attempts.filter(({ at }) => at >= lastAt && at < lastAt + 1000);
    expect(shareOf({ url: last }, firstSecond)).toBeLessThan(0.25);
    await loadUntil(() =>
      registry
        .get('supplier')
        .snapshot()
        .targets.every(({ state }) => state === 'closed'),
    );
    skipTime(10_000);
    const afterwards = await load(300);
    for (const instance of instances) expect(shareOf(instance, afterwards)).toBeCloseTo(1 / 3, 1);
    expect(errors).toEqual([]);
  }, 120_000);

  it('without retry sends no request twice, and moves no call on', async () => {
    const { instances, arrived, errors, load } = await startPool({ trip: { consecutiveFailures: 5 }, openFor: '1m' });
    await Promise.all([load(600), until(() => arrived.length > 100).then(instances[0].kill)]);
    instances[1].hang();
    await load(300);
    expect(new Set(arrived).size).toBe(arrived.length);
    expect(errors.map(({ code }) => code)).toContain('CALL_TIMEOUT');
    expect(errors.map(({ code }) => code)).toContain('ECONNREFUSED');
  });

  it('fails no call while its targets change', async () => {
    const { registry, instances, errors, load } = await startPool({ timeout: '10s' });
    const targetsAre = (...indexes) => registry.update('supplier', { targets: indexes.map((at) => instances[at].url) });
    let changes = 0;
    const churn = registry.events$.subscribe(() => targetsAre(changes++ % 3, changes % 3));
    await load(200);
    churn.unsubscribe();
    targetsAre(2);
    expect([shareOf(instances[2], await load(50)), errors]).toEqual([1, []]);
  });
});

describe('a pool of Nest servers that shed their own load', () => {
  it.each([
    ['an open circuit', { trip: { consecutiveFailures: 1 }, openFor: '1m' }],
    ['a rate limit', { rateLimit: { limit: 1, per: '1m' } }],
  ])('leaves one alone from its first 503 for %s', async (_why, inbound) => {
    @Controller()
    @UseInterceptors(CircuitBreakerInterceptor('inbound'))
    class StockController {
      @Get('stock')
      stock() {
        return 'in stock';
      }
    }
    const start = (inbound) => serve({ imports: [root({ breakers: { inbound } })], controllers: [StockController] });
    const [shedding, well] = [await start(inbound), await start({})];
    const overloaded = shedding.registry.get('inbound');
    await overloaded
      .execute(() => Promise.reject(new Error('overloaded')), { key: 'StockController.stock' })
      .catch(String);

    const stock = registryOf(await boot({})).register('stock', { targets: [shedding.url, well.url], retry: true });
    for (let call = 0; call < 20; call++) {
      const response = await stock.execute(({ target, signal }) => fetch(`${target}/stock`, { signal }));
      expect(await response.text()).toBe('in stock');
    }
    expect(overloaded.snapshot().totals.rejected).toBe(1);
    expect(stock.forKey(shedding.url).snapshot()).toMatchObject({ state: 'open', lastTrip: { rule: 'retryAfter' } });
  });
});
