import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { CircuitBreakerRegistry } from 'nestjs-firebreak';
import { refused } from '../consumers/dependency.js';
import { never, outcomeOf, pass, play } from '../support/calls.js';
import { stoppedUrl } from '../support/loopback.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

function rig(options = {}) {
  const [lines, stacks] = [[], []];
  const at = (level) => (message, stack) => (lines.push(`${level} ${message}`), stacks.push(stack));
  const logger = { log: at('log'), warn: at('warn'), error: at('error') };
  const breaker = new CircuitBreakerRegistry({ breakers: { api: options }, logger }).get('api');
  const fail = (error, own?) => outcomeOf(breaker.execute(() => Promise.reject(error), own));
  async function untilOpen(work) {
    while (breaker.state === 'closed') await outcomeOf(breaker.execute(work));
  }
  return { breaker, lines, stacks, fail, untilOpen };
}

const FALLBACK = { fallback: () => 'spare' };
const ONE_FAILURE = { trip: { consecutiveFailures: 1 }, openFor: '1h' };

describe('a trip', () => {
  it('gives its counts and the code of a real refused connection, which the snapshot has too', async () => {
    jest.useRealTimers();
    const [{ breaker, lines, untilOpen }, url] = [rig(), await stoppedUrl()];
    await play(breaker, 'SSS');
    await untilOpen(() => fetch(url));
    const { totals, lastFailure } = breaker.snapshot();
    expect(lines).toEqual([
      `warn Breaker "api": closed -> open: ${totals.failures} of the last ${totals.failures + 3} calls failed; the last with ECONNREFUSED.`,
    ]);
    expect(lastFailure).toEqual({ name: 'TypeError', code: 'ECONNREFUSED', at: expect.stringMatching(/Z$/) });
  });

  it("does not drown its failures in a busy circuit's earlier successes", async () => {
    const { breaker, lines, untilOpen } = rig();
    await play(breaker, 'S'.repeat(1000));
    await untilOpen(async () => new Response(null, { status: 503 }));
    expect(lines).toEqual([
      `warn Breaker "api": closed -> open: in the latest calls, failures outnumbered successes by ${breaker.snapshot().totals.failures}; the last with status 503.`,
    ]);
  });

  it('calls a timeout a timeout, and not a 504 of the dependency', async () => {
    const { breaker, lines } = rig({ ...ONE_FAILURE, timeout: 100 });
    await Promise.all([outcomeOf(breaker.execute(never)), pass(100)]);
    expect(lines).toEqual(['warn Breaker "api": closed -> open: a call failed; the last with a timeout.']);
  });

  it('does not blame a hang on an old error', async () => {
    const { breaker, lines, fail } = rig({ trip: { consecutiveFailures: 2 }, openFor: '1h' });
    await fail(refused());
    void breaker.execute(never);
    await pass(120_000);
    expect(breaker.state).toBe('open');
    expect(lines.at(-1)).toBe('warn Breaker "api": closed -> open: 2 calls in a row failed.');
  });

  it('by a gauge gives the reading, also when the circuit was half-open', async () => {
    const { breaker, lines, fail } = rig({ ...ONE_FAILURE, openFor: 100 });
    await fail(refused());
    await pass(100);
    expect(breaker.state).toBe('half-open');
    breaker.watch(() => 12, { openAt: 10 });
    await pass(0);
    expect(lines.at(-1)).toBe('warn Breaker "api": half-open -> open: a gauge read 12, and the limit is 10.');
  });

  it.each([
    [250, '250 ms'],
    [12_340, '12.3 s'],
  ])('gives a time of %d ms as %s', async (ms, words) => {
    const { breaker, lines } = rig({ trip: { averageLatency: 100 }, minimumCalls: 1, timeout: false });
    await Promise.all([breaker.execute(() => new Promise((resolve) => setTimeout(resolve, ms))), pass(ms)]);
    expect(lines.at(-1)).toBe(`warn Breaker "api": closed -> open: the recent calls took ${words} on average.`);
  });

  it('in a trial says that nothing is refused', async () => {
    const { lines, fail } = rig({ ...ONE_FAILURE, observeOnly: true });
    await fail(refused());
    expect(lines).toEqual([
      'warn Breaker "api": closed -> open: a call failed; the last with ECONNREFUSED. (observeOnly, so no call is refused)',
    ]);
  });

  it('is followed by the length of the outage', async () => {
    const { breaker, lines, fail } = rig(ONE_FAILURE);
    await fail(refused());
    await pass(3_600_000);
    await play(breaker, 'S');
    expect(lines.at(-1)).toBe(
      'log Breaker "api": half-open -> recovering: traffic is returning, 3600 s after the outage began.',
    );
  });

  it('of a thousand keys takes ten lines, and hides neither an override nor the breaker itself', async () => {
    const { breaker, lines, fail } = rig(ONE_FAILURE);
    for (let key = 0; key < 1000; key++) await fail(refused(), { key });
    breaker.forKey('vip').forceOpen();
    await fail(refused());
    await pass(10_000);
    await fail(refused(), { key: 'late' });
    const trip = 'closed -> open: a call failed; the last with ECONNREFUSED.';
    expect(lines.slice(9)).toEqual([
      `warn Breaker "api" key "9": ${trip} (more like this are left out for up to 10 s)`,
      'warn Breaker "api" key "vip": closed -> forced-open',
      `warn Breaker "api": ${trip}`,
      `warn Breaker "api" key "late": ${trip} (990 more like this since the last such line)`,
    ]);
  });
});

describe('behind a fallback', () => {
  it('a bug in a third of the calls is logged with its stack, once in 10 s, with a count', async () => {
    const { breaker, lines, stacks } = rig();
    for (let call = 0; call <= 300; call++) {
      await breaker.execute(async () => (call % 3 ? {} : undefined).price, FALLBACK);
      await pass(50);
    }
    const line = `error Breaker "api": a call failed with TypeError: "Cannot read properties of undefined (reading 'price')". That points to a bug or bad input.`;
    expect(lines).toEqual([line, `${line} (66 more like this since the last such line)`]);
    expect(stacks[0]).toContain('log.spec.ts');
  });

  it.each(
    [
      [refused(), 'ECONNREFUSED: "connect ECONNREFUSED"'],
      [new Response(null, { status: 502 }), 'status 502'],
      [new Error('no route to https://ann:secret@api'), 'Error: "no route to https://api"'],
      ['down', 'an error: "down"'],
      [undefined, 'an error: undefined'],
      [new Proxy({}, { get: () => JSON.parse('') }), 'an error'],
    ].map(([error, words]) => ({ error: () => error, words })),
  )('a failure is logged as $words', async ({ error, words }) => {
    const { lines, fail } = rig();
    expect([await fail(error(), FALLBACK), await fail(error(), FALLBACK)]).toEqual(['spare', 'spare']);
    expect(lines).toEqual([`warn Breaker "api": a call failed with ${words}, so its fallback ran.`]);
  });

  it('a failure names its key', async () => {
    const { lines, fail } = rig();
    await fail('down', { key: 'eu', ...FALLBACK });
    expect(lines).toEqual(['warn Breaker "api" key "eu": a call failed with an error: "down", so its fallback ran.']);
  });

  it('a full bulkhead is logged, but not the refusals of a circuit whose state has its own line', async () => {
    const { breaker, lines } = rig({ bulkhead: { maxConcurrent: 1 }, timeout: false });
    void breaker.execute(never);
    breaker.forceOpen();
    await breaker.execute(never, FALLBACK);
    breaker.reset();
    await breaker.execute(never, FALLBACK);
    expect(lines.slice(2)).toEqual(['warn Breaker "api": a call failed with BULKHEAD_FULL, so its fallback ran.']);
  });
});

it('a lone call that waits out an outage is logged, since it opens no circuit', async () => {
  const { breaker, lines, fail } = rig({ waitWhileOpen: '1m', retry: true });
  void fail(refused());
  await pass(1000);
  expect([breaker.state, ...lines]).toEqual([
    'closed',
    'warn Breaker "api": a call has failed 3 times, the last with ECONNREFUSED: "connect ECONNREFUSED". It keeps trying until waitWhileOpen ends.',
  ]);
});

it("users' text forges no line, through a key, a code, a message or a stack", async () => {
  const { lines, stacks, fail } = rig(ONE_FAILURE);
  const text = 'x\n\u001b[31mFORGED\n    at FORGED';
  await fail(Object.assign(new Error(text), { code: text }), { key: text, ...FALLBACK });
  await fail(new TypeError(text));
  const written = [...lines, ...stacks].join('\n');
  expect(lines).toHaveLength(4);
  expect(written).not.toContain('\u001b');
  expect(written).not.toMatch(/^ *(at )?FORGED/m);
});
