import { describe, expect, it, jest } from '@jest/globals';
import { Cron, ScheduleModule } from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import {
  CallTimeoutError,
  CircuitBreaker,
  CircuitBreakerModule,
  CircuitBreakerRegistry,
  Signal,
} from 'nestjs-firebreak';
import { firstValueFrom, NEVER } from 'rxjs';
import { breakerWith, never, outcomeOf, pass } from '../../../../test/support/calls.js';
import { after, fail, rig, succeed, useFakeTimers, WAYS, WAYS_WITH_SIGNALS } from '../../../../test/support/ways.js';

useFakeTimers();

const WAYS_WITHOUT_SIGNALS = {
  execute: (registry, work) => () => registry.get('test').execute(() => work()),
  wrap: (registry, work) => registry.get('test').wrap(work),
  proxy: (registry, work) => registry.get('test').proxy({ work }, { methods: ['work'] }).work,
  'a method'(registry, work) {
    class Bank {
      @CircuitBreaker('test')
      async transfer() {
        return work();
      }
    }
    const bank = registry.attach(new Bank());
    return () => bank.transfer();
  },
};

describe.each(Object.entries(WAYS_WITHOUT_SIGNALS))('work that cannot be stopped, through %s', (_, protect) => {
  function setUp(work, options = {}) {
    const logger = { log: jest.fn(), warn: jest.fn(), error: jest.fn() };
    const registry = new CircuitBreakerRegistry({ breakers: { test: options }, logger });
    const call = protect(registry, work);
    return { logger, breaker: registry.get('test'), call: () => outcomeOf(call()) };
  }

  it.each([
    ['value', after(45_000), 'ok'],
    ['error', after(45_000, fail), new Error('down')],
  ])('is awaited past the default timeout, and its caller gets its %s', async (_, work, expected) => {
    const { call, breaker } = setUp(work);
    const result = call();
    await pass(45_000);
    expect(await result).toEqual(expected);
    expect(breaker.snapshot()).toMatchObject({ inFlight: 0, totals: { timeouts: 0 } });
  });

  it('is not retried while it runs', async () => {
    const work = jest.fn(after(45_000));
    const result = setUp(work, { retry: true }).call();
    await pass(45_000);
    expect([await result, work.mock.calls.length]).toEqual(['ok', 1]);
  });

  it('is logged once as having no timeout, if it takes over 10 s', async () => {
    const { call, logger } = setUp(after(25_000));
    void call();
    await pass(30_000);
    void call();
    await pass(30_000);
    expect(logger.warn.mock.calls).toEqual([[expect.stringMatching(/10000 ms. It has no timeout/)]]);
  });

  it.each([
    ['keep coming after 10 answers', 10, 200, 61_000],
    ['come all at once after 10 answers', 10, 0, 60_000],
    ['come all at once from boot', 0, 0, 60_000],
  ])('still opens the circuit when calls that hang %s', async (_, answers, gapMs, withinMs) => {
    const work = jest.fn(succeed);
    const { call, breaker } = setUp(work);
    for (let calls = 0; calls < answers; calls++) await call();
    work.mockImplementation(never);
    for (let calls = 0; calls < 30; calls++) {
      void call();
      await pass(gapMs);
    }
    await pass(withinMs - 30 * gapMs);
    expect(breaker.snapshot().totals.opens).toBe(1);
  });

  it('is given up at a stated timeout, even one of 10 s', async () => {
    const result = setUp(never, { timeout: '10s' }).call();
    await pass(10_000);
    expect(await result).toBeInstanceOf(CallTimeoutError);
  });
});

it.each(WAYS_WITH_SIGNALS)('stops work that takes the signal at the default timeout, through $name', async (way) => {
  let signal;
  const result = rig(way).call((own) => ((signal = own), never()));
  await pass(10_000);
  expect(await result).toBeInstanceOf(CallTimeoutError);
  expect(signal.aborted).toBe(true);
});

it('applies the default timeout to work that reads the signal later on, and to a stream', async () => {
  const late = breakerWith().execute((context) => after(5000)().then(() => context.signal && never()));
  const results = Promise.all([late, firstValueFrom(breakerWith().observe(() => NEVER))].map(outcomeOf));
  await pass(10_000);
  expect(await results).toEqual([expect.any(CallTimeoutError), expect.any(CallTimeoutError)]);
});

it('lets no two runs of a long @Cron job overlap', async () => {
  let [running, most, finished] = [0, 0, 0];
  class Reports {
    @Cron('* * * * * *', { waitForCompletion: true })
    @CircuitBreaker()
    async build() {
      most = Math.max(most, ++running);
      await after(25_000)();
      running--;
      finished++;
    }
  }
  const imports = [CircuitBreakerModule.forRoot({ logger: false }), ScheduleModule.forRoot()];
  const app = await (await Test.createTestingModule({ imports, providers: [Reports] }).compile()).init();
  await pass(80_000);
  const seen = { most, finished };
  const closing = app.close();
  await pass(30_000);
  await closing;
  expect(seen).toEqual({ most: 1, finished: 3 });
});

describe('a timeout', () => {
  it.each(['timeout', 'deadline'])('names the method that reached its %s', async (limit) => {
    class Prices {
      @CircuitBreaker('test', { [limit]: 50 })
      async quote(@Signal() _signal?: AbortSignal) {
        return never();
      }
    }
    const { registry, breaker } = rig(WAYS[0]);
    const wrapped = breaker.wrap(
      function loadRates() {
        return never();
      },
      { [limit]: 50 },
    );
    const errors = Promise.all([registry.attach(new Prices()).quote(), wrapped()].map(outcomeOf));
    await pass(50);
    expect(await errors).toMatchObject([
      { message: expect.stringMatching(/^Prices.quote through breaker "test" timed out after 50 ms/) },
      { message: expect.stringMatching(/^loadRates through breaker "test"/) },
    ]);
  });
});
