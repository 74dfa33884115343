// Nothing is locked out.
import { describe, expect, it } from '@jest/globals';
import { CircuitBreakerRegistry } from 'nestjs-firebreak';
import {
  bothWays,
  endpoint,
  every,
  gaps,
  httpError,
  inTurn,
  isRefusal,
  networkError,
  notOk,
  times,
  trip,
  withBreaker,
  within,
} from './programs.js';
import { inVirtualTime, now, sleep } from './virtual-time.js';

const REFUSED = networkError('ECONNREFUSED');

it.each([
  ['refused connections', REFUSED],
  ['reset connections', networkError('ECONNRESET')],
  ['503s', httpError(503)],
  ['plain errors', new Error('down')],
])('probes at least once a second through five minutes of %s, and sends little else', (_name, error) =>
  withBreaker(async (breaker) => {
    const call = endpoint(breaker, () => now() < 300_000 && error);
    const calls = await every(50, 305_000, call);
    expect(Math.max(...gaps(call.sentAt))).toBeLessThanOrEqual(1000 + 50);
    expect(call.sentBetween(0, 300_000)).toBeLessThan(calls.length / 10);
    expect(notOk(calls, 301_100)).toEqual([]);
  }),
);

describe('after a short outage', () => {
  it.each([1, 2, 3])('serves a job whose first row is always bad (seed %i)', (seed) =>
    withBreaker(
      async (breaker) => {
        const save = endpoint(breaker, (row) => (within(0, 9000) ? REFUSED : row === 0 && httpError(500)));
        let outcomes;
        for (; now() < 60_000; await sleep(2000)) outcomes = await inTurn(20, save);
        expect(outcomes.slice(1)).toEqual(times(19, () => 'ok'));
      },
      {},
      seed,
    ),
  );

  it('serves a page that first asks a broken endpoint', async () => {
    const { bare, guarded } = await bothWays(async (breaker) => {
      const banner = endpoint(breaker, () => (within(2000, 4000) ? REFUSED : httpError(500)));
      const product = endpoint(breaker, () => within(2000, 4000) && REFUSED);
      return notOk(await every(50, 20_000, async () => (await banner(), product())), 6000);
    });
    expect(guarded).toEqual(bare);
  });

  it('keeps no fast call waiting behind a probe of a much slower kind', () =>
    withBreaker(async (breaker) => {
      let isDown = false;
      const [read, report] = [20, 8000].map((latencyMs) => endpoint(breaker, () => isDown && REFUSED, latencyMs));
      await Promise.all([inTurn(50, read), inTurn(10, report)]);
      isDown = true;
      await trip(read);
      isDown = false;
      await sleep(2000);
      expect(breaker.state).toBe('half-open');
      void report();
      const reads = await every(50, now() + 1000, read);
      expect(reads.filter(({ outcome, tookMs }) => outcome !== 'ok' || tookMs > 100)).toEqual([]);
    }));
});

describe('after a minute with no call', () => {
  async function leftOpen(breaker) {
    const call = endpoint(breaker, (isWell) => !isWell && REFUSED, 500);
    await trip(call);
    await sleep(61_000);
    call.sentAt.length = 0;
    expect(breaker.state).toBe('half-open');
    return call;
  }

  it('sends a whole batch at once', () =>
    withBreaker(async (breaker) => {
      const call = await leftOpen(breaker);
      const startedAt = now();
      expect(await Promise.all(times(100, () => call(true)))).toEqual(times(100, () => 'ok'));
      expect(call.sentAt).toEqual(times(100, () => startedAt));
    }));

  it('closes on a success after two failures', () =>
    withBreaker(async (breaker) => {
      const call = await leftOpen(breaker);
      expect(await inTurn(3, (index) => call(index === 2))).toEqual([REFUSED, REFUSED, 'ok']);
      expect(breaker.state).toBe('closed');
    }));

  it('opens again after three failures', () =>
    withBreaker(async (breaker) => {
      const call = await leftOpen(breaker);
      const states = await inTurn(3, async () => (await call(false), breaker.state));
      expect(states).toEqual(['half-open', 'half-open', 'open']);
    }));
});

it('keeps a stated openFor to the letter', () =>
  withBreaker(
    async (breaker) => {
      const broken = endpoint(breaker, () => httpError(503));
      await trip(broken);
      const calls = await every(100, now() + 25_000, endpoint(breaker));
      expect(calls.filter(({ outcome }) => !isRefusal(outcome))).toEqual([]);
    },
    { openFor: '30s' },
  ));

it.each([
  ['self-tuned', {}],
  ['stated', { trip: { consecutiveFailures: 3 }, openFor: '5s' }],
])('tells a consumer that has paused on open of half-open, with %s rules', (_name, sink) =>
  inVirtualTime(async () => {
    const registry = new CircuitBreakerRegistry({ logger: false, breakers: { sink } });
    const states = [];
    registry.events$.subscribe((event) => event.type === 'state-change' && states.push(event.to));
    const write = endpoint(registry.get('sink'), () => REFUSED);
    while (states.length === 0) await write();
    await sleep(5001);
    expect(states).toEqual(['open', 'half-open']);
  }),
);

it('slows a loop that spins on refusals, by less than its own timeout', () =>
  withBreaker(async (breaker) => {
    await Promise.all(times(10, endpoint(breaker, undefined, 1000)));
    const fast = endpoint(breaker, undefined, 1, { timeout: 50, fallback: () => 'stand-in' });
    breaker.forceOpen();
    const waitsMs = await inTurn(200, async () => {
      const startedAt = now();
      expect(await fast()).toBe('stand-in');
      return now() - startedAt;
    });
    expect(Math.max(...waitsMs)).toBeGreaterThan(0);
    expect(Math.max(...waitsMs)).toBeLessThanOrEqual(50);
  }));
