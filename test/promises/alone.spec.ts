// A kind that fails or is silent alone is refused alone.
import { describe, expect, it } from '@jest/globals';
import { TerminusModule } from '@nestjs/terminus';
import { CircuitBreakerPrometheusModule } from 'nestjs-firebreak/prometheus';
import { CircuitBreakerHealthIndicator } from 'nestjs-firebreak/terminus';
import { register } from 'prom-client';
import { boot, registryOf, root } from '../nest/support.js';
import {
  bothWays,
  endpoint,
  every,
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

describe.each([
  ['answers 500', httpError(500), {}],
  ['answers 503', httpError(503), {}],
  ['throws plain errors', new Error('broken'), {}],
  ['resets its connections', networkError('ECONNRESET'), {}],
  ['times out', 'hang', { timeout: 1000 }],
  ['hangs with no time limit', 'hang', {}],
])('a kind that %s', (_name, fault, options) => {
  it.each([
    ['a minority', 20, 50],
    ['the majority', 200, 20],
  ])('as %s of the calls costs the others nothing, is spared, and comes back', async (_share, readMs, searchMs) => {
    const { bare, guarded } = await bothWays(async (breaker) => {
      const search = endpoint(breaker, () => within(5000, 45_000) && fault, 20, options);
      const [reads, searches] = await Promise.all([
        every(readMs, 75_000, endpoint(breaker)),
        every(searchMs, 75_000, search),
      ]);
      return { reads, searches, sentInVain: search.sentBetween(5000, 45_000) };
    });
    expect(guarded.reads.map(({ outcome }) => outcome)).toEqual(bare.reads.map(({ outcome }) => outcome));
    expect(guarded.sentInVain).toBeLessThan(bare.sentInVain / 4);
    expect(notOk(guarded.searches, 65_000)).toEqual([]);
  });
});

it('costs the others nothing when the timeouts of one kind come all at once', () =>
  withBreaker(async (breaker) => {
    let hangs = false;
    const [read, search] = [endpoint(breaker), endpoint(breaker, () => hangs && 'hang', 20, { timeout: 2000 })];
    await inTurn(100, () => Promise.all([read(), search()]));
    hangs = true;
    const searches = Promise.all(times(30, search));
    await sleep(100);
    await read();
    await searches;
    expect([breaker.state, await Promise.all(times(10, read))]).toEqual(['closed', Array(10).fill('ok')]);
  }));

it('keeps an outage from the dependency though its health check passes', async () => {
  const { bare, guarded } = await bothWays(async (breaker) => {
    const work = [0, 1, 2].map(() => endpoint(breaker, () => now() >= 5000 && httpError(503)));
    const [checks] = await Promise.all([
      every(1000, 35_000, endpoint(breaker)),
      ...work.map((call) => every(20, 35_000, call)),
    ]);
    return { checks, sentInVain: work.reduce((sum, call) => sum + call.sentBetween(5000, Infinity), 0) };
  });
  expect(guarded.sentInVain).toBeLessThan(bare.sentInVain / 10);
  expect(notOk(guarded.checks, 7000)).toEqual([]);
});

describe('the circuit of a kind', () => {
  /** `search` is refused alone until `heal()`. */
  async function refusedAlone(breaker, options = {}) {
    let isBroken = true;
    const read = endpoint(breaker);
    const search = endpoint(breaker, () => isBroken && httpError(503), 20, options);
    await trip(async () => (await read(), search()));
    return { read, search, heal: () => (isBroken = false) };
  }

  it('shows in the snapshot, health and metrics while the breaker stays closed, and no longer once it is well', () =>
    inVirtualTime(async () => {
      const app = await boot({
        imports: [
          root({ breakers: { api: { critical: true } } }),
          TerminusModule.forRoot({ logger: false }),
          CircuitBreakerPrometheusModule,
        ],
        providers: [CircuitBreakerHealthIndicator],
      });
      const breaker = registryOf(app).get('api');
      const report = async () => ({
        state: breaker.state,
        kinds: breaker.snapshot().kinds?.map(({ state }) => state),
        health: app.get(CircuitBreakerHealthIndicator).isHealthy('breakers').breakers,
        gauge: (await register.metrics()).match(/^circuit_breaker_kinds_not_closed\{.*\} (\d+)$/m)[1],
      });
      const { search, heal } = await refusedAlone(breaker);
      expect(await report()).toMatchObject({
        state: 'closed',
        kinds: ['open'],
        health: { status: 'degraded', breakers: { api: { state: 'closed', notClosed: 1 } } },
        gauge: '1',
      });
      heal();
      await every(100, now() + 10_000, search);
      expect(await report()).toMatchObject({ state: 'closed', kinds: undefined, health: { status: 'up' }, gauge: '0' });
    }));

  it('holds the calls with waitWhileOpen until it is well, and no others', () =>
    withBreaker(async (breaker) => {
      let isBroken = true;
      const work = async () => {
        await sleep(5);
        if (isBroken) throw httpError(503);
        return 'ok';
      };
      const [read, search, patientSearch] = [
        endpoint(breaker, undefined, 20, { waitWhileOpen: '1m' }),
        breaker.wrap(work),
        breaker.wrap(work, { waitWhileOpen: '1m' }),
      ];
      await trip(async () => (await read(), search().catch((error) => error)));
      const waiting = Promise.all(Array.from({ length: 30 }, () => patientSearch().catch((error) => error)));
      const reads = await every(50, now() + 3000, read);
      expect(reads.filter(({ outcome, tookMs }) => outcome !== 'ok' || tookMs > 20)).toEqual([]);
      expect(breaker.snapshot().queued).toBeGreaterThan(10);
      isBroken = false;
      const outcomes = await waiting;
      expect(outcomes.filter(isRefusal)).toEqual([]);
      expect(outcomes.at(-1)).toBe('ok');
    }));
});

it('lets another kind try within about a second of opening on error answers', () =>
  withBreaker(async (breaker) => {
    const broken = endpoint(breaker, () => httpError(503));
    await trip(broken);
    expect(breaker.state).toBe('open');
    const openedAt = now();
    const [, reads] = await Promise.all([
      every(5, 6000, broken),
      sleep(2).then(() => every(100, 6000, endpoint(breaker))),
    ]);
    expect(notOk(reads, openedAt + 1500)).toEqual([]);
  }));

it('lets other kinds try no more than about once a second when they all fail', async () => {
  const sentIn20Seconds = (kindCount) =>
    withBreaker(async (breaker) => {
      const kinds = times(kindCount, () => endpoint(breaker, () => httpError(503)));
      await every(10, 25_000, (index) => kinds[index % kindCount]());
      return kinds.reduce((sum, call) => sum + call.sentBetween(5000, 25_000), 0);
    });
  expect((await sentIn20Seconds(10)) - (await sentIn20Seconds(1))).toBeLessThan(20 * 1.5);
});

it('counts connection errors for all kinds', () =>
  withBreaker(async (breaker) => {
    const read = endpoint(breaker);
    await inTurn(50, read);
    await trip(endpoint(breaker, () => networkError('ECONNREFUSED')));
    expect(breaker.state).toBe('open');
    expect(isRefusal(await read())).toBe(true);
  }));

it('tells no kinds apart under a stated trip', () =>
  withBreaker(
    async (breaker) => {
      const [read, search] = [endpoint(breaker), endpoint(breaker, () => httpError(503))];
      await trip(async () => (await read(), search()));
      expect(isRefusal(await read())).toBe(true);
    },
    { trip: { failureCount: 5 }, openFor: '1m' },
  ));
