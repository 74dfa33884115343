import 'reflect-metadata';
import { describe, expect, it } from '@jest/globals';
import { Readable, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { CallTimeoutError, CircuitBreaker, CircuitBreakerRegistry } from 'nestjs-firebreak';
import { of } from 'rxjs';
import { breakerWith, deferred, outcomeOf, pass } from '../../../../test/support/calls.js';
import { useFakeTimers } from '../../../../test/support/ways.js';

const full = Object.assign(new Error('disk full'), { code: 'ECONNRESET' });

/** Generators that tell `log` how they were ended. */
const BODIES = {
  async *rethrows(log, second?) {
    try {
      yield 1;
      yield await (second ?? 2);
    } catch (error) {
      log.push(['rollback', error]);
      throw error;
    } finally {
      log.push('release');
    }
  },
  async *continues(log) {
    for (const row of [1, 2, 3]) {
      try {
        yield row;
      } catch (error) {
        log.push(['skipped', error]);
      }
    }
  },
  async *returns() {
    try {
      yield 1;
    } catch {
      return 'given up';
    }
  },
  async *'throws another error'() {
    try {
      yield 1;
    } catch {
      throw new Error('export failed');
    }
  },
  async *delegates(log) {
    yield* BODIES.continues(log);
  },
};

const READERS = {
  'throws after a value': async (rows) => [
    await rows.next(),
    await outcomeOf(rows.throw(full)),
    await rows.next(),
    await rows.return(),
  ],
  'throws before the first next()': async (rows) => [await outcomeOf(rows.throw(full)), await rows.next()],
  'throws after the end': async (rows) => [await rows.next(), await rows.return(), await outcomeOf(rows.throw(full))],
  'does not wait between its calls': (rows) =>
    Promise.all([rows.next(), rows.throw(full), rows.return()].map(outcomeOf)),
  async 'delegates with yield*'(rows) {
    const outer = (async function* () {
      return yield* rows;
    })();
    return [await outer.next(), await outcomeOf(outer.throw(full)), await outer.return(undefined)];
  },
};

function decorated(registry, fn, declared) {
  const prototype = { rows: fn };
  const decorators = [CircuitBreaker('test'), Reflect.metadata('design:returntype', declared)];
  const method = Reflect.decorate(decorators, prototype, 'rows', Object.getOwnPropertyDescriptor(prototype, 'rows'));
  const service = registry.attach(Object.create(Object.defineProperty(prototype, 'rows', method)));
  return (log) => service.rows(log);
}

/** The first call of such a function waits for a slot, so its caller gets an answer of no known kind. */
function queued(registry, fn) {
  void registry.get('test').execute(async () => {});
  return fn;
}

describe.each([
  ['a native generator', (registry, body) => registry.get('test').wrap(body)],
  ['an inferred one', (registry, body) => registry.get('test').wrap((log) => body(log))],
  ['a compiled one', (registry, body) => decorated(registry, (log) => body(log), Promise)],
  [
    'a queued inferred one',
    (registry, body) =>
      queued(
        registry,
        decorated(registry, (log) => body(log), Object),
      ),
  ],
  [
    'a queued compiled one',
    (registry, body) =>
      queued(
        registry,
        decorated(registry, (log) => body(log), Promise),
      ),
  ],
])('%s behaves as without a breaker, and counts no failure,', (_, protect) => {
  it.each(Object.keys(READERS))('when its reader %s', async (reader) => {
    for (const [name, body] of Object.entries(BODIES)) {
      const bulkhead = { maxConcurrent: 1, maxQueued: 1 };
      const registry = new CircuitBreakerRegistry({ breakers: { test: { bulkhead, retry: true } }, logger: false });
      const run = async (fn, log = []) => ({ name, steps: await READERS[reader](fn(log)), log });
      const guarded = protect(registry, body);
      for (let call = 0; call < 2; call++) expect(await run(guarded)).toEqual(await run(body));
      expect(registry.get('test').snapshot()).toMatchObject({ inFlight: 0, totals: { failures: 0, retries: 0 } });
    }
  });
});

it('rolls back when the stream that it is piped to fails', async () => {
  const log = [];
  const disk = new Writable({ objectMode: true, highWaterMark: 1, write: (_row, _encoding, done) => done(full) });
  const rows = Readable.from(breakerWith().wrap(BODIES.rethrows)(log));
  const closed = new Promise((resolve) => rows.once('close', resolve));
  await Promise.all([outcomeOf(pipeline(rows, disk)), closed]);
  expect(log).toEqual([['rollback', full], 'release']);
});

it.each(['throw', 'return'])('passes an early %s() on to a generator that its function has started', async (method) => {
  const log = [];
  const started = breakerWith().wrap(() => {
    const rows = BODIES.rethrows(log);
    void rows.next();
    return rows;
  });
  await outcomeOf(started()[method](full));
  expect(log).toEqual(method === 'throw' ? [['rollback', full], 'release'] : ['release']);
});

it('closes a source that has no throw(), and drops what a fallback has left', async () => {
  const log = [];
  const iterator = { next: async () => ({ value: 1 }), return: async () => log.push('closed') };
  const plain = breakerWith().wrap(() => ({ [Symbol.asyncIterator]: () => iterator }));
  const breaker = breakerWith();
  breaker.forceOpen();
  for (const rows of [plain(), breaker.wrap(BODIES.rethrows, { fallback: () => of(1, 2) })(log)]) {
    expect(await READERS['throws after a value'](rows)).toMatchObject([{ value: 1 }, full, { done: true }, {}]);
  }
  expect(log).toEqual(['closed']);
});

describe('with time limits', () => {
  useFakeTimers();

  it('throws into the attempt that has won a hedge', async () => {
    const [logs, first] = [[], deferred()];
    const hedged = async function* () {
      const log = (logs[logs.length] = []);
      await (logs.length === 1 ? first.promise : deferred().promise);
      yield* BODIES.continues(log);
    };
    const rows = breakerWith({ hedge: { after: 10 } }).wrap(hedged)();
    void rows.next();
    await pass(10);
    first.resolve(undefined);
    expect([await rows.throw(full), logs]).toEqual([{ done: false, value: 2 }, [[['skipped', full]], []]]);
  });

  it("throws the call's error into the generator at its next yield, so that it rolls back", async () => {
    const [log, second] = [[], deferred()];
    const rows = breakerWith({ idleTimeout: 100 }).wrap(BODIES.rethrows)(log, second.promise);
    await rows.next();
    const late = outcomeOf(rows.next());
    await pass(100);
    second.resolve(2);
    await pass(0);
    expect([await late, log]).toEqual([expect.any(CallTimeoutError), [['rollback', await late], 'release']]);
  });

  it('closes a generator that catches that error and goes on', async () => {
    const [log, breaker] = [[], breakerWith({ bulkhead: { maxConcurrent: 1 } })];
    const rows = breaker.wrap(BODIES.continues)(log);
    const request = breakerWith({ deadline: 100 }).execute(() => rows.next().then(() => deferred().promise));
    const ended = outcomeOf(request);
    await pass(100);
    expect([log, await breaker.execute(() => 'free')]).toEqual([[['skipped', await ended]], 'free']);
  });
});
