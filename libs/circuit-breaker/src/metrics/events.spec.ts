import { describe, expect, it } from '@jest/globals';
import { NotFoundException } from '@nestjs/common';
import { CallTimeoutError, CircuitBreakerRegistry, CircuitOpenError, type BreakerOptions } from 'nestjs-firebreak';
import { never, pass, play } from '../../../../test/support/calls.js';
import { hideLogin } from './log.js';
import { after, fail, rig, succeed, useFakeTimers, WAYS } from '../../../../test/support/ways.js';

useFakeTimers();

const TEXTBOOK: BreakerOptions = {
  trip: { failureRate: '60%' },
  minimumCalls: 3,
  openFor: '1s',
  recovery: 'immediate',
};

describe.each(WAYS)('through $name', (way) => {
  it('tells of every attempt, retry, refusal, fallback and state change, in order', async () => {
    const options = { ...TEXTBOOK, timeout: 50, retry: { delay: 0 } };
    const { call, events } = rig(way, options, { fallback: () => 'spare' });
    const works = [never, after(5, fail)];
    for (const work of [after(20), () => Promise.reject(new NotFoundException()), () => works.shift()!(), succeed]) {
      void call(work);
      await pass(100);
    }
    const [down, refusal] = [new Error('down'), expect.any(CircuitOpenError)];
    const snapshot = expect.objectContaining({
      state: 'open',
      window: expect.objectContaining({ calls: 3, failures: 2 }),
    });
    expect(events).toEqual(
      [
        { type: 'success', waitedMs: 0, latencyMs: 20 },
        { type: 'ignored', waitedMs: 0 },
        { type: 'failure', waitedMs: 0, latencyMs: 50, error: expect.any(CallTimeoutError), timedOut: true },
        { type: 'retry', reason: 'retry', attempt: 2 },
        { type: 'failure', waitedMs: 0, latencyMs: 5, error: down, timedOut: false },
        { type: 'state-change', from: 'closed', to: 'open', snapshot },
        { type: 'fallback', error: down },
        { type: 'rejected', waitedMs: 0, reason: 'open', error: refusal },
        { type: 'fallback', error: refusal },
      ].map((event) => ({ ...event, breaker: 'test' })),
    );
  });

  it('says why a call was refused, and when to come back', async () => {
    const { breaker, call, play, events } = rig(way, TEXTBOOK);
    await play('FFF');
    await pass(400);
    await play('S');
    await pass(600);
    void call(never);
    await play('S');
    breaker.forceOpen();
    await play('S');
    expect(events.filter(({ type }) => type === 'rejected')).toMatchObject([
      { reason: 'open', error: { retryAfterMs: 600 } },
      { reason: 'half-open', error: { retryAfterMs: 1000 } },
      { reason: 'forced-open', error: { retryAfterMs: 10_000 } },
    ]);
  });
});

it("names a call's key, and emits no state change where nothing changed", async () => {
  const { breaker, events } = rig(WAYS[0]!);
  breaker.reset();
  await breaker.execute(succeed, { key: 7 });
  expect(events).toEqual([{ type: 'success', waitedMs: 0, latencyMs: 0, breaker: 'test', key: '7' }]);
});

it('logs a trip with its cause and a recovery, and keeps probing at debug level', async () => {
  const lines: string[] = [];
  const at = (level: string) => (message: string) => lines.push(`${level} ${message.replaceAll("'", '"')}`);
  const logger = { log: at('log'), warn: at('warn'), error: at('error'), debug: at('debug') };
  const breaker = new CircuitBreakerRegistry({ breakers: { test: TEXTBOOK }, logger }).get('test');
  for (const script of ['SFF', 'F', 'S']) {
    await play(breaker, script);
    await pass(1000);
  }
  breaker.forKey('a\nb').forceOpen();
  expect(lines).toEqual([
    'warn Breaker "test": closed -> open: 2 of the last 3 calls failed; the last with Error.',
    'debug Breaker "test": open -> half-open',
    'debug Breaker "test": half-open -> open, next probe in 1000 ms',
    'debug Breaker "test": open -> half-open',
    'log Breaker "test": half-open -> closed',
    'warn Breaker "test" key "a\\nb": closed -> forced-open',
  ]);
});

it.each([
  ['https://a.example:8080/v1', 'https://a.example:8080/v1'],
  ['https://ann:secret@a.example/v1', 'https://a.example/v1'],
  ['redis://ann:se/c@ret@db', 'redis://db'],
  ['ann:secret@db:5432', 'db:5432'],
])('shows the target %s as %s', (target, shown) => {
  expect(hideLogin(target)).toBe(shown);
});
