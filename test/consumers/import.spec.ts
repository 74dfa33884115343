import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import { install } from '@sinonjs/fake-timers';
import { chunk, range } from 'es-toolkit';
import { breakerWith, outcomeOf } from '../support/calls.js';
import { Dependency } from './dependency.js';

// Jest's own clock scans every timer at each step, which is too slow for thousands.
let clock;
beforeEach(() => void (clock = install({ toNotFake: ['nextTick', 'queueMicrotask'] })));
afterEach(() => void clock.uninstall());

const OUTAGE_MS = 60_000;

/** `beforeRow` hears how many attempts have started. */
async function importRows(api, batchSize, { rows, beforeRow = (_started) => {}, options = {} } = {}) {
  const breaker = breakerWith({ waitWhileOpen: '10m', retry: true, ...options });
  const send = (row) => breaker.execute(({ signal }) => (beforeRow(api.started.length), api.call(row, signal)));
  const failed = [];
  const startedAt = performance.now();
  let tookMs;
  void (async () => {
    for (const batch of chunk(range(rows), batchSize)) {
      const results = await Promise.all(batch.map((row) => outcomeOf(send(row))));
      failed.push(...batch.filter((row, index) => results[index] !== row));
    }
    tookMs = performance.now() - startedAt;
  })();
  while (tookMs === undefined) {
    // The asynchronous way to move the clock takes a turn of the real event loop for each timer.
    clock.next();
    for (let jobs = 0; jobs < 20; jobs++) await undefined;
  }
  return { failed, tookMs, totals: breaker.snapshot().totals };
}

function outageAt(api, fault, ...starts) {
  return (started) => {
    if (!starts.includes(started)) return;
    api.fault = fault;
    setTimeout(() => (api.fault = undefined), OUTAGE_MS);
  };
}

describe.each([
  [1000, 'one at a time', 1],
  [1000, 'in batches', 100],
  [2000, 'all at once', 2000],
])('an import of %d rows %s', (rows, _, batchSize) => {
  it.each(['refused', 'plain', 'hang'])('finishes every row once through an outage: %s', async (fault) => {
    const api = new Dependency();
    const { failed, totals } = await importRows(api, batchSize, { rows, beforeRow: outageAt(api, fault, 550) });
    expect([failed, api.done.length, new Set(api.done).size]).toEqual([[], rows, rows]);
    expect(totals.failures).toBeGreaterThan(0);
    // Beyond the rows that were already out, the dependency gets little more than probes.
    expect(totals.failures).toBeLessThan(Math.min(batchSize, rows - 550) + 300);
  });
});

it('a backlog of 10,000 rows is drained after an outage', async () => {
  const api = new Dependency();
  const { failed } = await importRows(api, 10_000, { rows: 10_000, beforeRow: outageAt(api, 'refused', 3050) });
  expect([failed, api.done.length, new Set(api.done).size]).toEqual([[], 10_000, 10_000]);
});

it('a relapse while the rows are released opens the circuit again', async () => {
  const api = new Dependency();
  const { failed, totals } = await importRows(api, 2000, { rows: 2000, beforeRow: outageAt(api, 'refused', 0, 2400) });
  expect(failed).toEqual([]);
  expect(totals.failures).toBeLessThan(2000 + 1000);
});

describe('a row that always fails', () => {
  const poisoned = (status) => {
    const api = new Dependency();
    api.poison.set(50, Object.assign(new Error('bad row'), { response: { status, headers: {} } }));
    return api;
  };
  const tries = (api) => api.started.filter((row) => row === 50).length;

  it('fails at once if the dependency rejects it as bad input', async () => {
    const api = poisoned(422);
    const { failed, tookMs } = await importRows(api, 1, { rows: 100 });
    expect([failed, tries(api), tookMs]).toEqual([[50], 1, 1000]);
  });

  it('uses up its attempts while other rows succeed', async () => {
    const api = poisoned(500);
    const breaker = breakerWith({ waitWhileOpen: '10m', retry: true });
    const send = (row) => outcomeOf(breaker.execute(({ signal }) => api.call(row, signal)));
    const calls = [];
    for (const row of range(200)) await clock.tickAsync((calls.push(send(row)), 10));
    // No row succeeded during its first attempt, which therefore did not count.
    expect([await calls[50], tries(api), api.done.length]).toEqual([api.poison.get(50), 4, 199]);
  });

  it.each([1, 10, 100])('alone is lost in batches of %d, after waitWhileOpen, and opens nothing', async (batchSize) => {
    const { failed, tookMs, totals } = await importRows(poisoned(500), batchSize, { rows: 100 });
    expect([failed, totals.opens]).toEqual([[50], 0]);
    expect(tookMs).toBeLessThan(600_000 + 40_000);
  });

  it('does not hold up the other rows as the probe of an outage', async () => {
    const api = poisoned(500);
    const { failed } = await importRows(api, 100, { rows: 100, beforeRow: outageAt(api, 'refused', 0) });
    expect(failed).toEqual([50]);
  });
});
