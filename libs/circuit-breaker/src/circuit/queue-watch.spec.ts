import { describe, expect, it } from '@jest/globals';
import { QueueWatch } from './queue-watch.js';

/** A watch that has seen these latencies, from calls made one after another. */
function watching(usualMs: number | undefined, history: number[] = [], timeoutMs = Infinity) {
  const watch = new QueueWatch(usualMs);
  let now = 0;
  const answer = (ms: number) => watch.record({ startedAt: now, timeoutMs }, (now += ms));
  history.forEach(answer);
  return { watch, answer };
}

const times = (count: number, ms: number): number[] => Array(count).fill(ms);

describe('an answer is late', () => {
  it.each([
    ['twice the usual latency + 30 ms', 100, times(4, 100), Infinity, 230],
    ['that, though answers have been faster since', 100, times(4, 10), Infinity, 230],
    ['twice the lowest latency since the outage + 30 ms, if that is more', 100, times(4, 200), Infinity, 430],
    ['that, if none is usual', undefined, [...times(4, 50), ...times(4, 120)], Infinity, 130],
    ['that, taking no mean of fewer than four answers', undefined, [10, 10, 10, 170], Infinity, 130],
    ['a quarter of the way from the usual latency to the timeout', 600, times(4, 600), 1000, 700],
  ])('beyond %s', (_limit, usualMs, history, timeoutMs, limitMs) => {
    expect(watching(usualMs, history, timeoutMs).answer(limitMs)).toBe('timely');
    expect(watching(usualMs, history, timeoutMs).answer(limitMs + 1)).toBe('late');
  });
});

describe('a queue', () => {
  it('shows at the fourth late answer in a row', () => {
    const { answer } = watching(10, times(4, 10));
    expect([99, 99, 99, 10, 99, 99, 99, 99, 99].map(answer).join(' ')).toBe(
      'late late late timely late late late queued queued',
    );
  });

  it('shows from the first answers on', () => {
    expect(times(4, 500).map(watching(10, [], 1000).answer)).toEqual(['late', 'late', 'late', 'queued']);
  });

  it('does not show in late calls that a timely one overtook', () => {
    const { watch } = watching(10, times(4, 10));
    watch.record({ startedAt: 100, timeoutMs: Infinity }, 110);
    for (let call = 0; call < 8; call++) expect(watch.record({ startedAt: 50, timeoutMs: Infinity }, 500)).toBe('late');
  });
});

it('starts its mean at the usual latency, and then follows the last 8 answers', () => {
  expect(watching(70).watch.meanMs).toBe(70);
  expect(watching(70, [10, 30]).watch.meanMs).toBe(20);
  expect(watching(70, [...times(50, 10), 90]).watch.meanMs).toBe(20);
});

describe('the usual latency', () => {
  it('becomes the present one when that is accepted', () => {
    const { watch, answer } = watching(10, [...times(4, 10), ...times(50, 200)]);
    expect(answer(200)).toBe('queued');
    watch.accept();
    expect(answer(400)).toBe('timely');
  });

  it.each([
    ['rises to the lowest since the outage', 10, times(4, 400), 550],
    ['rises no further than that', 10, [...times(4, 400), ...times(4, 900)], 550],
    ['never falls', 600, times(4, 400), 700],
    ['still follows the lowest if none was known', undefined, times(4, 400), 550],
  ])('when it is given up, %s', (_rule, usualMs, history, limitMs) => {
    const timings = [limitMs, limitMs + 1].map((ms) => {
      const { watch, answer } = watching(usualMs, history, 1000);
      watch.acceptLowest();
      return answer(ms) === 'timely';
    });
    expect(timings).toEqual([true, false]);
  });
});
