import { describe, expect, it, jest } from '@jest/globals';
import { ClientProxy } from '@nestjs/microservices';
import { CircuitBreaker, CircuitBreakerRegistry, CircuitOpenError, Fallback, Signal, Target } from 'nestjs-firebreak';
import {
  concat,
  connectable,
  defer,
  firstValueFrom,
  forkJoin,
  from,
  lastValueFrom,
  map,
  mergeAll,
  NEVER,
  Observable,
  of,
  shareReplay,
  Subject,
  toArray,
} from 'rxjs';
import { outcomeOf, pass } from '../../../../test/support/calls.js';
import { after, useFakeTimers } from '../../../../test/support/ways.js';

useFakeTimers();

class Bus extends ClientProxy {
  sent = [];
  failures = 0;
  async connect() {}
  async dispatchEvent({ data }) {
    if (this.failures-- > 0) throw new Error('down');
    this.sent.push(data);
  }
}

function start(body, options = {}, fallback?) {
  const MaybeFallback = fallback === undefined ? () => {} : Fallback(fallback);
  const method = jest.fn(body);
  class Orders {
    @CircuitBreaker('test')
    @MaybeFallback
    declared(id?, @Signal() signal?): Observable<unknown> {
      return method(id, signal);
    }

    @CircuitBreaker('test')
    @MaybeFallback
    inferred(id?) {
      return method(id);
    }

    @CircuitBreaker('test')
    pooled(id, @Target() target?): Observable<unknown> {
      return method(id, target);
    }
  }
  const logger = { log() {}, warn: jest.fn(), error() {} };
  const registry = new CircuitBreakerRegistry({ breakers: { test: options }, logger });
  const breaker = registry.get('test');
  const unheard = () => logger.warn.mock.calls.flat().filter((line) => line.includes('nobody had subscribed'));
  return { orders: registry.attach(new Orders()), method, breaker, unheard, totals: () => breaker.snapshot().totals };
}

describe.each(['declared', 'inferred'])('a method whose Observable is %s, with no subscriber,', (way) => {
  function emitting(options?, fallback?, operators = []) {
    const bus = new Bus();
    const parts = start((id) => bus.emit('placed', id).pipe(...operators), options, fallback);
    return { ...parts, bus, placed: (id) => parts.orders[way](id) };
  }

  it('sends each event once and in order, and counts it', async () => {
    const { bus, placed, totals, unheard } = emitting();
    const [first] = [1, 2].map(placed);
    await pass(0);
    await Promise.all([lastValueFrom(first), firstValueFrom(first)]);
    placed(3);
    bus.emit('placed', 4);
    await pass(0);
    expect([bus.sent, totals().successes, unheard()]).toEqual([[1, 2, 3, 4], 3, []]);
  });

  it('sends an event whose Observable is piped, and not again for a late subscriber', async () => {
    const { bus, placed, breaker } = emitting({}, undefined, [map(String)]);
    const all = [1, 2].map(placed);
    await pass(0);
    for (const sent of all) sent.subscribe();
    await pass(0);
    expect([bus.sent, breaker.snapshot().inFlight]).toEqual([[1, 2], 0]);
  });

  it('retries an event, and keeps to the bulkhead', async () => {
    const { bus, placed, totals } = emitting({ retry: { delay: 10 }, bulkhead: { maxConcurrent: 1, maxQueued: 5 } });
    bus.failures = 1;
    [1, 2, 3].forEach(placed);
    await pass(10);
    expect([bus.sent, totals()]).toMatchObject([[2, 3, 1], { successes: 3, retries: 1 }]);
  });

  it('logs a refusal, unless somebody hears it', async () => {
    const { bus, breaker, placed, unheard, totals } = emitting();
    breaker.forceOpen();
    // Nest subscribes to what a handler returns some promise jobs later.
    const [heard] = await Promise.all([[placed(1)], Promise.resolve().then().then()]);
    expect(await outcomeOf(lastValueFrom(heard[0]))).toBeInstanceOf(CircuitOpenError);
    await pass(0);
    expect([unheard(), totals().rejected]).toEqual([[], 1]);
    placed(2);
    await pass(0);
    expect([bus.sent, unheard()]).toEqual([[], [expect.stringContaining(`Orders.${way} failed with CIRCUIT_OPEN`)]]);
  });

  it('runs the fallback once for a refusal, and gives its answer to a late subscriber', async () => {
    const outbox = jest.fn(async () => 'kept');
    const { breaker, placed, unheard } = emitting({}, outbox);
    breaker.forceOpen();
    const refused = placed(1);
    await pass(0);
    expect(outbox).toHaveBeenCalledTimes(1);
    expect([await lastValueFrom(refused), outbox.mock.calls.length, unheard()]).toEqual(['kept', 1, []]);
  });

  it('holds no slot, quota or timer for a cold source, and does not subscribe to it', async () => {
    const subscribed = jest.fn(() => of('row'));
    const options = { bulkhead: { maxConcurrent: 1 }, rateLimit: { limit: 1, per: '1h' } };
    const { orders, method, breaker } = start(() => defer(subscribed), options);
    const all = [orders[way](), orders[way](), orders[way]()];
    await pass(0);
    expect([method.mock.calls.length, subscribed.mock.calls.length, jest.getTimerCount()]).toEqual([3, 0, 0]);
    expect([await lastValueFrom(all[2]), method.mock.calls.length]).toEqual(['row', 3]);
    expect(breaker.snapshot()).toMatchObject({ inFlight: 0, totals: { successes: 1, ignored: 0, rejected: 0 } });
  });

  it('lets go of a hot feed when its last subscriber leaves', async () => {
    const subject = new Subject();
    const feed = connectable(NEVER, { connector: () => subject });
    const { orders, breaker } = start(() => feed);
    const prices = orders[way]();
    await pass(0);
    for (const price of [1, 2]) {
      const first = firstValueFrom(prices);
      subject.next(price);
      expect(await first).toBe(price);
      await pass(0);
      expect([subject.observed, breaker.snapshot().inFlight]).toEqual([false, 0]);
    }
  });
});

it('runs calls that are subscribed at once only when they are admitted', async () => {
  const { orders, method } = start(() => from(after(10)()), { bulkhead: { maxConcurrent: 2, maxQueued: 9 } });
  const all = lastValueFrom(forkJoin([1, 2, 3, 4].map((id) => orders.declared(id))));
  await pass(0);
  expect(method).toHaveBeenCalledTimes(2);
  await pass(20);
  expect([await all, method.mock.calls.length]).toEqual([['ok', 'ok', 'ok', 'ok'], 4]);
});

it.each([
  [0, undefined],
  [0, () => 'spare'],
  [9, undefined],
])('answers calls that take turns within a bulkhead that queues %i', async (maxQueued, fallback) => {
  const bulkhead = { maxConcurrent: 2, maxQueued };
  const { orders, method } = start((id) => defer(after(10, async () => id)), { bulkhead }, fallback);
  const all = lastValueFrom(from([1, 2, 3, 4, 5].map((id) => orders.declared(id))).pipe(mergeAll(2), toArray()));
  await pass(30);
  expect([await all, method.mock.calls.length]).toEqual([[1, 2, 3, 4, 5], 5]);
});

it('gives a waiting call to its first subscriber, who can cancel it', async () => {
  const { orders, method, breaker } = start(() => NEVER, { bulkhead: { maxConcurrent: 1, maxQueued: 1 } });
  void breaker.execute(after(10));
  const waiting = orders.declared();
  await pass(0);
  const subscription = waiting.subscribe();
  await pass(10);
  subscription.unsubscribe();
  expect([method.mock.calls.map(([, signal]) => signal.aborted), breaker.snapshot().inFlight]).toEqual([[true], 0]);
});

it("logs the method's own error, and keeps it for a late subscriber", async () => {
  const { orders, method, unheard } = start(() => JSON.parse('{'));
  const failed = orders.declared();
  await pass(0);
  await expect(lastValueFrom(failed)).rejects.toThrow('JSON');
  expect([method.mock.calls.length, unheard().length]).toEqual([1, 1]);
});

it("logs the error of a method's key, unless somebody hears it", async () => {
  const { breaker, unheard } = start(() => {});
  const placed = breaker.wrap((_id) => of(1), { key: (id) => JSON.parse(id) });
  placed('1');
  await expect(lastValueFrom(placed('{'))).rejects.toThrow('JSON');
  await pass(0);
  expect(unheard()).toEqual([]);
  placed('{');
  await pass(0);
  expect(unheard()).toEqual([expect.stringContaining('JSON')]);
});

it("spreads a pool's calls, and does not run one again for another target", async () => {
  const { orders, method } = start((_id, target) => of(target), { targets: ['a', 'b', 'c'] });
  const all = [1, 2, 3].map((id) => orders.pooled(id));
  await pass(0);
  expect(await lastValueFrom(concat(...all.reverse()).pipe(toArray()))).toEqual(['c', 'b', 'a']);
  expect(method).toHaveBeenCalledTimes(3);
});

it('sends an event that nobody subscribes to before a later one that is awaited', async () => {
  const bus = new Bus();
  const { orders } = start((id) => bus.emit('order', id));
  orders.declared('created');
  await Promise.all([lastValueFrom(orders.declared('paid')), pass(0)]);
  expect(bus.sent).toEqual(['created', 'paid']);
});

describe.each(['declared', 'inferred'])('a method whose Observable is %s, as with no breaker,', (way) => {
  it.each([{}, { observeOnly: true }, { timeout: 100 }])(
    'reads its arguments when it is called, with %j',
    async (options) => {
      const { orders, totals } = start(({ page }) => of(page), options);
      const pages = [];
      for (const query = { page: 1 }; query.page <= 3; query.page++) pages.push(orders[way](query));
      expect([await lastValueFrom(forkJoin(pages)), totals().successes]).toEqual([[1, 2, 3], 3]);
    },
  );
});

describe.each([{}, { retry: true }, { idempotent: false }])('with %j, a further subscription', (options) => {
  it.each([
    ['a Promise', (send) => from(send()), 1],
    ['a shared source', (send) => defer(send).pipe(shareReplay(1)), 1],
    ['a cold source', (send) => defer(send), 3],
  ])('to %s does the work as often as with no breaker', async (_, make, times) => {
    const send = jest.fn(async () => 'paid');
    const { breaker } = start(() => {}, options);
    const charge = breaker.wrap(() => make(send));
    for (const calls of [1, 2]) {
      const charged = charge();
      await Promise.all([lastValueFrom(charged), lastValueFrom(charged)]);
      expect([await lastValueFrom(charged), send.mock.calls.length]).toEqual(['paid', calls * times]);
    }
  });
});
