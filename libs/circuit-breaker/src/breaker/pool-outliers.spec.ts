import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import { randomLcg } from 'd3-random';
import { CircuitBreaker, Target } from 'nestjs-firebreak';
import { defer, firstValueFrom } from 'rxjs';
import { boot, registryOf, root } from '../../../../test/nest/support.js';
import { outcomeOf, pass } from '../../../../test/support/calls.js';
import { countOf } from '../../../../test/support/pool.js';

let random: () => number;
beforeEach(() => {
  jest.useFakeTimers();
  random = randomLcg(0.42);
});
afterEach(() => void jest.useRealTimers());

const well = () => ({ ms: 20 });
const slow = () => ({ ms: 2000 });
const failing = (rate: number) => () => ({ ms: 20, fails: random() < rate });
const only = (kind: string, behave) => (called: string) => (called === kind ? behave() : well());

/** A pool whose targets answer as `behave` says, or else as `behave.all` does. */
async function busyPool(behave = {}, options = {}) {
  const lines: string[] = [];
  const write = (line: string) => void lines.push(line);
  let sent = [];
  const send = (kind: string, target: string) =>
    new Promise((resolve, reject) => {
      const { ms, fails } = (behave[target] ?? behave.all ?? well)(kind);
      sent.push({ kind, target });
      setTimeout(() => (fails ? reject(Object.assign(new Error('down'), { status: 500 })) : resolve(target)), ms);
    });
  @Injectable()
  class Client {
    @CircuitBreaker('pool') get(@Target() target?: string) {
      return send('get', target);
    }
    @CircuitBreaker('pool') put(@Target() target?: string) {
      return send('put', target);
    }
    @CircuitBreaker('pool') watch(@Target() target?: string): unknown {
      return defer(() => send('watch', target));
    }
  }
  const breakers = { pool: { targets: ['a', 'b', 'c'], ...options } };
  const logger = { log: write, warn: write, error: write };
  const app = await boot({ imports: [root({ breakers, logger })], providers: [Client] });
  const [registry, client] = [registryOf(app), app.get(Client)];
  const breaker = registry.get('pool');
  const call = (kind: string) => (kind === 'watch' ? firstValueFrom(client.watch()) : client[kind]());

  /** Makes calls of kinds drawn at random, and tells where they went and which kinds were refused. */
  async function run(seconds: number, { perSecond = 100, kinds = ['get'] } = {}) {
    sent = [];
    const refused = new Set();
    for (let made = 0; made < seconds * perSecond; made++) {
      const kind = kinds[Math.floor(random() * kinds.length)];
      void outcomeOf(call(kind)).then((error) => error.code && refused.add(kind));
      await pass(1000 / perSecond);
    }
    const shareOf = (target: string, kind?: string) => {
      const route = sent.filter((each) => each.kind === (kind ?? each.kind)).map((each) => each.target);
      return countOf(target, route.join('')) / route.length;
    };
    return { shareOf, refused: [...refused] };
  }
  const heldBack = () => breaker.snapshot().targets.flatMap(({ target, heldBack }) => (heldBack ? [target] : []));
  return { registry, breaker, behave, lines, run, heldBack };
}

/** A quarter of one target's turns, among three. */
const QUARTER = 0.25 / 2.25;

describe('a target that does much worse than its peers', () => {
  it.each([
    ['slow', slow, /calls "Client.get" take \d+ ms, against 20 ms/],
    ['failing', failing(0.4), /\d+% of its calls "Client.get" fail, against 0%/],
  ])('is held back while it is %s, and then regains its share', async (reason, fault, words) => {
    const { breaker, behave, lines, run, heldBack } = await busyPool();
    await run(3);
    behave.c = fault;
    const first = await run(10);
    const { shareOf, refused } = await run(20);
    expect(shareOf('c')).toBeLessThan(QUARTER);
    expect([first.refused, refused, heldBack()]).toEqual([[], [], ['c']]);
    const why = breaker.forKey('c').snapshot().heldBack;
    expect(why).toMatchObject({ reason, kind: 'Client.get', peers: reason === 'slow' ? 20 : 0 });
    expect(why.value).toBeGreaterThan(3 * why.peers);

    delete behave.c;
    await run(25);
    expect((await run(1)).shareOf('c')).toBeCloseTo(1 / 3, 1);
    expect(lines.filter((line) => !line.includes('->'))).toEqual([
      expect.stringMatching(new RegExp(`^Breaker "pool" target "c" is held back: .*${words.source} on its peers`)),
      'Breaker "pool" target "c" regains its share.',
    ]);
  });

  it('gets enough calls in light traffic to stay held back, and to show that it is well', async () => {
    const { behave, lines, run, heldBack } = await busyPool({ c: slow });
    await run(300, { perSecond: 1 });
    expect([heldBack(), lines.length]).toEqual([['c'], 1]);
    delete behave.c;
    await run(120, { perSecond: 1 });
    expect(heldBack()).toEqual([]);
  });

  it('is found by one kind of call, though it is still faster at that than at another', async () => {
    const times = (getMs: number) => (kind: string) => ({ ms: kind === 'get' ? getMs : 3000 });
    const { breaker, run } = await busyPool({ all: times(20), c: times(400) });
    await run(10, { kinds: ['get', 'put', 'put'] });
    expect(breaker.forKey('c').snapshot().heldBack).toMatchObject({ reason: 'slow', value: 400, peers: 20 });
  });

  it('is found though hedges cut its attempts short, and beside a single peer', async () => {
    const { run, heldBack } = await busyPool({ b: slow }, { targets: ['a', 'b'], hedge: { after: 100 } });
    await run(10);
    expect(heldBack()).toEqual(['b']);
  });

  it('is held back, and regains its share, also if its calls are Observables', async () => {
    const { behave, run, heldBack } = await busyPool({ c: slow });
    await run(8, { kinds: ['watch'] });
    expect(heldBack()).toEqual(['c']);
    delete behave.c;
    await run(20, { kinds: ['watch'] });
    expect(heldBack()).toEqual([]);
  });

  it('has company from at most half of the targets, whatever each is bad at', async () => {
    const behave = { a: only('get', slow), b: only('put', slow), c: failing(0.4) };
    const { run, heldBack } = await busyPool(behave, { targets: ['a', 'b', 'c', 'd', 'e'] });
    await run(20, { kinds: ['get', 'put'] });
    expect(heldBack()).toHaveLength(2);
  });

  it('takes the calls that its peers cannot', async () => {
    const { breaker, behave, run } = await busyPool({ c: slow }, { bulkhead: { maxConcurrent: 80, perKey: true } });
    await run(8);
    expect(breaker.forKey('c').snapshot().heldBack).toBeDefined();
    behave.all = well;
    const burst = await run(0.0022, { perSecond: 100_000 });
    expect(burst.refused).toEqual([]);
    for (const peer of ['a', 'b']) breaker.forKey(peer).forceOpen();
    await run(2, { perSecond: 1 });
    const alone = await run(2, { perSecond: 10 });
    expect([alone.shareOf('c'), alone.refused]).toEqual([1, []]);
  });

  it.each([
    ['is reset', ({ breaker }) => breaker.forKey('c').reset()],
    ['is forced closed', ({ breaker }) => breaker.forKey('c').forceClosed()],
    ['gets a stated trip', ({ registry }) => registry.update('pool', { trip: { failureRate: '50%' } })],
  ])('is no longer held back once it %s', async (_what, act) => {
    const running = await busyPool({ c: slow });
    await running.run(8);
    expect(running.heldBack()).toEqual(['c']);
    act(running);
    await running.run(1);
    expect(running.heldBack()).toEqual([]);
  });

  it.each([{ trip: false }, { trip: { failureRate: '50%' } }, { minimumCalls: 50 }])(
    'keeps its share with %j',
    async (options) => {
      expect((await (await busyPool({ c: slow }, options)).run(9)).shareOf('c')).toBeCloseTo(1 / 3);
    },
  );
});

describe('equal targets keep equal shares', () => {
  it.each([
    ['all become slow', slow, 100],
    ['1% of calls are very slow', () => ({ ms: random() < 0.01 ? 8000 : 20 }), 100],
    ['half of the calls are very slow', () => ({ ms: random() < 0.5 ? 2000 : 1 }), 100],
    ['a fifth of the calls fail', failing(0.2), 100],
    ['traffic is light and erratic', () => ({ ms: random() < 0.3 ? 3000 : 5, fails: random() < 0.1 }), 0.5],
  ])('when %s', async (_when, fault, perSecond) => {
    const { behave, lines, run } = await busyPool();
    await run(200 / perSecond, { perSecond });
    behave.all = fault;
    const { shareOf } = await run(1500 / perSecond, { perSecond });
    expect(lines.filter((line) => line.includes('held back'))).toEqual([]);
    expect(shareOf('c')).toBeCloseTo(1 / 3, 1);
  });

  it('when one pauses for a second, or is slower by a few milliseconds', async () => {
    const { behave, lines, run } = await busyPool({ all: () => ({ ms: 1 }), b: () => ({ ms: 10 }) });
    await run(2);
    const resumesAt = performance.now() + 1000;
    behave.c = () => ({ ms: Math.max(1, resumesAt - performance.now()) });
    await run(6);
    expect(lines).toEqual([]);
  });
});

describe('a kind of call in a pool', () => {
  const kinds = ['get', 'put'];

  it('goes to the other targets if it fails on one, which keeps its other calls', async () => {
    const { run } = await busyPool({ c: only('put', failing(1)) });
    const first = await run(5, { kinds });
    const { shareOf, refused } = await run(10, { kinds });
    expect([first.refused, refused]).toEqual([[], []]);
    expect(shareOf('c', 'put')).toBeLessThan(0.04);
    expect(shareOf('c', 'get')).toBeGreaterThan(0.25);
  });

  it('is refused alone if it fails on all', async () => {
    const { breaker, run, heldBack } = await busyPool({ all: only('put', failing(1)) });
    const { refused } = await run(10, { kinds });
    expect([refused, heldBack()]).toEqual([['put'], []]);
    for (const target of breaker.snapshot().targets)
      expect(target).toMatchObject({ state: 'closed', kinds: [{ kind: expect.stringContaining('put') }] });
  });

  it('moves nothing if it is very slow on all', async () => {
    const { lines, run } = await busyPool({ all: only('put', () => ({ ms: 8000 })) });
    const { shareOf, refused } = await run(21, { kinds });
    expect([shareOf('c'), refused, lines]).toEqual([1 / 3, [], []]);
  });

  it.each([1, 2, 10])(
    'refuses no other when retry takes ten bad requests to each target, %i at a time',
    async (each) => {
      const { run } = await busyPool({ all: only('put', failing(1)) }, { retry: true });
      await run(1, { perSecond: 60 });
      for (let made = 0; made < 10; made += each) {
        await run(each / 5, { perSecond: 5, kinds: ['put'] });
        expect((await run(0.05, { perSecond: 20 })).refused).toEqual([]);
      }
      expect((await run(5, { perSecond: 1 })).refused).toEqual([]);
    },
  );
});
