import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { Injectable, Module, NotFoundException } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import {
  CallTimeoutError,
  CircuitBreaker,
  CircuitBreakerModule,
  CircuitBreakerRegistry,
  CircuitOpenError,
  Fallback,
  InjectBreaker,
} from 'nestjs-firebreak';
import { CircuitBreakerTester, CircuitBreakerTestingModule, InjectedFaultError } from 'nestjs-firebreak/testing';
import { firstValueFrom, of, type Observable } from 'rxjs';

@Injectable()
class Quotes {
  calls = 0;
  failures = 0;

  constructor(@InjectBreaker('injected') readonly injected) {}

  @CircuitBreaker('quotes')
  async price() {
    this.calls++;
    return 5;
  }

  @CircuitBreaker('flaky', { retry: { attempts: 3, delay: '1h' } })
  @Fallback(() => 'fallback')
  async flaky() {
    this.calls++;
    if (this.failures-- > 0) throw new Error('down');
    return 'real';
  }

  @CircuitBreaker('quotes', { key: (tenant) => tenant })
  async forTenant(tenant: string) {
    return tenant;
  }

  @CircuitBreaker('quotes')
  stream(): Observable<number> {
    return of(5);
  }
}

const outcomeOf = (call) => call.catch((error) => error);

let module;

async function compile(...imports) {
  module = await Test.createTestingModule({
    imports: imports.length > 0 ? imports : [CircuitBreakerTestingModule],
    providers: [Quotes],
  }).compile();
  const registry = module.get(CircuitBreakerRegistry);
  return { quotes: module.get(Quotes), tester: module.get(CircuitBreakerTester), registry };
}

function compileWith(quotes) {
  return compile(CircuitBreakerTestingModule, CircuitBreakerModule.forRoot({ breakers: { quotes } }));
}

afterEach(async () => {
  jest.useRealTimers();
  await module.close();
});

describe('CircuitBreakerTestingModule', () => {
  it('gives any name a breaker, with one import', async () => {
    const { quotes, registry } = await compile();
    expect(await quotes.price()).toBe(5);
    expect(registry.get('quotes').snapshot().totals.successes).toBe(1);
    expect(quotes.injected).toBe(registry.get('injected'));
    expect(registry.get('never mentioned').state).toBe('closed');
  });

  it('retries with no wait, and then falls back', async () => {
    const { quotes } = await compile();
    quotes.failures = 2;
    expect(await quotes.flaky()).toBe('real');
    quotes.failures = 3;
    expect(await quotes.flaky()).toBe('fallback');
    expect(quotes.calls).toBe(6);
  });

  const options = { breakers: { quotes: { trip: { consecutiveFailures: 2 } } } };
  const later = () => new Promise((resolve) => setImmediate(resolve, options));
  for (const [name, root] of [
    ['forRoot', () => CircuitBreakerModule.forRoot(options)],
    ['forRootAsync', () => CircuitBreakerModule.forRootAsync({ useFactory: later })],
    ['forFeature', () => CircuitBreakerModule.forFeature(options)],
  ]) {
    for (const position of ['before', 'after']) {
      it(`keeps the options of ${name} when it is imported ${position} the app`, async () => {
        @Module({ imports: [root()] })
        class AppModule {}
        const imports = [CircuitBreakerTestingModule, AppModule];
        const { quotes, tester, registry } = await compile(...(position === 'before' ? imports : imports.reverse()));
        await module.init();
        tester.injectErrors('quotes');
        await outcomeOf(quotes.price());
        await outcomeOf(quotes.price());
        expect(registry.get('quotes').state).toBe('open');
        quotes.failures = 1;
        expect(await quotes.flaky()).toBe('real');
      });
    }
  }

  it('works with useMocker', async () => {
    module = await Test.createTestingModule({ imports: [CircuitBreakerTestingModule], providers: [Quotes] })
      .useMocker(() => ({}))
      .compile();
    module.get(CircuitBreakerTester).setState('quotes', 'open');
    await expect(module.get(Quotes).price()).rejects.toBeInstanceOf(CircuitOpenError);
  });
});

describe('setState', () => {
  const states = ['closed', 'open', 'half-open', 'recovering', 'forced-open', 'forced-closed'];

  for (const [kind, options, key] of [
    ['a breaker', {}, undefined],
    ['a key', {}, 'acme'],
    ['a pool', { targets: ['a', 'b'] }, undefined],
    ["a pool's target", { targets: ['a', 'b'] }, 'b'],
  ]) {
    it(`takes ${kind} from any state to any other`, async () => {
      const { tester, registry } = await compile();
      const breaker = registry.register('subject', options).forKey(key);
      for (const state of states.flatMap((from) => states.flatMap((to) => [from, to]))) {
        tester.setState('subject', state, { key });
        expect(breaker.snapshot().state).toBe(state);
      }
    });
  }

  it('refuses calls while open, for a minute, and then recovers as usual', async () => {
    const { quotes, tester, registry } = await compile();
    jest.useFakeTimers();
    tester.setState('quotes', 'open');
    await jest.advanceTimersByTimeAsync(59_000);
    await expect(quotes.price()).rejects.toMatchObject({ code: 'CIRCUIT_OPEN', retryAfterMs: 1000 });
    await jest.advanceTimersByTimeAsync(1000);
    expect(await quotes.price()).toBe(5);
    expect(['recovering', 'closed']).toContain(registry.get('quotes').state);
  });

  it("stays open for the test's openFor, or else the breaker's", async () => {
    const { tester, registry } = await compileWith({ openFor: '5s' });
    jest.useFakeTimers();
    tester.setState('quotes', 'open');
    expect(registry.get('quotes').snapshot().retryAfterMs).toBe(5000);
    tester.setState('quotes', 'open', { openFor: '2s' });
    expect(registry.get('quotes').snapshot().retryAfterMs).toBe(2000);
  });

  it('leaves the other keys alone when it names one', async () => {
    const { quotes, tester } = await compile();
    tester.setState('quotes', 'open', { key: 'acme' });
    await expect(quotes.forTenant('acme')).rejects.toBeInstanceOf(CircuitOpenError);
    expect(await quotes.forTenant('other')).toBe('other');
  });

  it('reaches old and new keys when it names none, until the breaker closes', async () => {
    const { quotes, tester } = await compile();
    await quotes.forTenant('old');
    tester.setState('quotes', 'open');
    await expect(quotes.forTenant('old')).rejects.toMatchObject({ state: 'open' });
    await expect(quotes.forTenant('new')).rejects.toMatchObject({ state: 'open' });
    tester.reset();
    expect(await Promise.all(['old', 'new', 'newer'].map((key) => quotes.forTenant(key)))).toHaveLength(3);
  });

  it('says so when a state cannot be had', async () => {
    const { tester } = await compileWith({ recovery: 'immediate' });
    expect(() => tester.setState('quotes', 'recovering')).toThrow(/immediate/);
    expect(() => tester.setState('quotes', 'halfOpen')).toThrow(/"halfOpen".*half-open/);
    tester.setState('quotes', 'forced-open');
    expect(() => tester.setState('quotes', 'closed', { key: 'acme' })).toThrow(/holds the circuit forced-open/);
  });
});

describe('faults', () => {
  for (const percent of [0, 7, 30, 100]) {
    it(`fail exactly ${percent} of 100 attempts at a share of ${percent}%, in place of the work`, async () => {
      const { quotes, tester } = await compileWith({ trip: false });
      tester.injectErrors('quotes', { share: `${percent}%` });
      const outcomes = await Promise.all(Array.from({ length: 100 }, () => outcomeOf(quotes.price())));
      expect(outcomes.filter((outcome) => outcome instanceof InjectedFaultError)).toHaveLength(percent);
      expect(quotes.calls).toBe(100 - percent);
    });
  }

  it('are judged like real errors, in Promises and Observables', async () => {
    const { quotes, tester, registry } = await compile();
    const stop = tester.injectErrors('quotes', { error: new NotFoundException() });
    await expect(quotes.price()).rejects.toBeInstanceOf(NotFoundException);
    stop();
    tester.injectErrors('quotes', { error: () => new Error('made') });
    await expect(firstValueFrom(quotes.stream())).rejects.toThrow('made');
    expect(registry.get('quotes').snapshot().totals).toMatchObject({ ignored: 1, failures: 1 });
  });

  it('may be given as an error class', async () => {
    const { quotes, tester } = await compile();
    tester.injectErrors('quotes', { error: NotFoundException });
    await expect(quotes.price()).rejects.toBeInstanceOf(NotFoundException);
  });

  it('refuse a name or a target that does not exist', () => {
    const tester = new CircuitBreakerTester(new CircuitBreakerRegistry({ breakers: { pool: { targets: ['a'] } } }));
    expect(() => tester.injectErrors('pool', { key: 'b' })).toThrow('must be one of its targets');
    expect(() => tester.heal('pol')).toThrow('Did you mean "pool"');
  });

  it('hit one target of a pool, which a retry then avoids', async () => {
    const { tester, registry } = await compile();
    const pool = registry.register('pool', { targets: ['a', 'b'], retry: true });
    tester.injectErrors('pool', { key: 'a' });
    for (let call = 0; call < 4; call++) expect(await pool.execute(({ target }) => target)).toBe('b');
  });

  it('delay their share of attempts, and can run one into its timeout', async () => {
    const { quotes, tester } = await compileWith({ timeout: '1s' });
    jest.useFakeTimers();
    tester.injectLatency('quotes', { delay: '400ms', share: 0.5 });
    const calls = Promise.all([quotes.price(), quotes.price()]);
    await jest.advanceTimersByTimeAsync(399);
    expect(quotes.calls).toBe(1);
    await jest.advanceTimersByTimeAsync(1);
    expect(await calls).toEqual([5, 5]);

    tester.injectLatency('quotes', { delay: '1h' });
    const late = outcomeOf(quotes.price());
    await jest.advanceTimersByTimeAsync(1000);
    expect(await late).toBeInstanceOf(CallTimeoutError);
    expect(quotes.calls).toBe(2);
  });

  it('rehearse an outage: trip, heal, probe, close', async () => {
    const { quotes, tester, registry } = await compileWith({ openFor: '10s', recovery: 'immediate' });
    jest.useFakeTimers();
    tester.injectErrors('quotes');
    for (let call = 0; call < 30; call++) await outcomeOf(quotes.price());
    tester.heal('quotes');
    expect(registry.get('quotes').state).toBe('open');
    await jest.advanceTimersByTimeAsync(10_000);
    expect(await quotes.price()).toBe(5);
    expect(registry.get('quotes').state).toBe('closed');
  });

  it('refuse faulty options', async () => {
    const { tester } = await compile();
    expect(() => tester.injectErrors('quotes', { share: 30 })).toThrow(/write 0.3 or '30%'/);
    expect(() => tester.injectLatency('quotes', {})).toThrow(/delay is undefined/);
    expect(() => tester.injectLatency('quotes', { delay: 1, shar: 1 })).toThrow(/Did you mean "share"/);
  });
});
