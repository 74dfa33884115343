// What a fleet, a pool, a gauge and the health check ask of a circuit.
import { describe, expect, it } from '@jest/globals';
import { bareCircuit, permitFor } from '../../../../test/support/bare-circuit.js';
import { useFakeTimers } from '../../../../test/support/ways.js';
import type { Circuit } from './circuit.js';
import { LIMIT } from './tuning.js';

useFakeTimers();

const TRIP = { rule: 'test', value: 1, threshold: 1 };

const admit = (circuit, now = 0, isNested = false) =>
  circuit.admit(Object.assign(permitFor(circuit, now), { isNested }), now);

function call(circuit: Circuit, result: string, now = 0): void {
  const permit = permitFor(circuit, now);
  circuit.noteCall(now);
  expect(circuit.admit(permit, now)).toBe('pass');
  circuit.start(permit, true, now);
  const counted = result === 'cancelled' ? 'ignore' : result;
  circuit.measure(permit, result, counted, now);
  circuit.record(permit, counted, now);
}

const INTO = {
  closed: () => {},
  open: (circuit) => circuit.open(TRIP, 0, 1000),
  'half-open': (circuit) => (circuit.open(TRIP, 0, 0), circuit.stateAt(0)),
  recovering: (circuit) => (circuit.open(TRIP, 0), circuit.recover(0)),
  'forced-open': (circuit) => circuit.impose('forced-open', 0),
  'forced-closed': (circuit) => circuit.impose('forced-closed', 0),
  'held open by a gauge': (circuit) => circuit.impose(TRIP, 0),
};

function circuitIn(state: keyof typeof INTO, options = {}) {
  const circuit = Object.assign(bareCircuit(options), { told: [] });
  INTO[state](circuit);
  circuit.core.runtime.stateChanges$.subscribe(({ to }) => circuit.told.push(to));
  return circuit;
}

describe.each([
  // State, refuses all, rations, has an outage, time to the probe, obeys open(), obeys recover().
  ['closed', false, false, false, undefined, true, false],
  ['open', true, false, true, 1000, true, true],
  ['half-open', false, true, true, undefined, true, true],
  ['recovering', false, true, true, undefined, true, false],
  ['forced-open', true, false, true, undefined, false, false],
  ['forced-closed', false, false, false, undefined, false, false],
  ['held open by a gauge', true, false, true, undefined, false, false],
])('a circuit that is %s', (state, refusesAll, isRationing, hasOutage, retryAfterMs, opens, recovers) => {
  it('says what a call would meet', () => {
    const circuit = circuitIn(state);
    expect(circuit.refusesAll(0)).toBe(refusesAll);
    expect(circuit.isRationing).toBe(isRationing);
    expect(circuit.outage !== undefined).toBe(hasOutage);
    expect(circuit.retryAfterMs(0)).toBe(retryAfterMs);
    expect(circuit.admission(0) !== undefined).toBe(state === 'recovering');
  });

  it(`${opens ? 'obeys' : 'ignores'} an order to open`, () => {
    const circuit = circuitIn(state);
    circuit.open({ ...TRIP, rule: 'order' }, 0, 5000);
    expect([circuit.lastTrip?.rule === 'order', circuit.retryAfterMs(0) === 5000]).toEqual([opens, opens]);
  });

  it(`${recovers ? 'obeys' : 'ignores'} an order to recover`, () => {
    const circuit = circuitIn(state, { recovery: state === 'recovering' ? 'adaptive' : 'immediate' });
    const { generation } = circuit;
    circuit.recover(0);
    expect([circuit.told, circuit.generation !== generation]).toEqual([recovers ? ['closed'] : [], recovers]);
  });
});

it('refuses all while its probe is out', () => {
  const circuit = circuitIn('half-open');
  admit(circuit);
  expect(circuit.refusesAll(0)).toBe(true);
});

it('forgets its outage when it is forced closed', () => {
  const circuit = circuitIn('open');
  circuit.impose('forced-closed', 0);
  expect(circuit.outage).toBeUndefined();
});

describe('a recovery', () => {
  it('starts with a clean window', () => {
    const circuit = circuitIn('closed', { trip: { failureCount: 1 } });
    call(circuit, 'failure');
    circuit.recover(0);
    expect(circuit.window.calls).toBe(0);
  });

  it('tells of its end at the result that ends it, though nobody reads the state', () => {
    const circuit = circuitIn('recovering');
    for (let answer = 0; answer < LIMIT.calmAnswers; answer++) call(circuit, 'success');
    expect(circuit.told).toEqual(['closed']);
  });

  it('admits the call that finds it over', () => {
    const circuit = circuitIn('recovering');
    expect([admit(circuit, LIMIT.idleMs), circuit.told]).toEqual(['pass', ['closed']]);
  });

  it('does not lengthen the next wait by the calls that it was offered', () => {
    const circuit = circuitIn('recovering');
    for (let calls = 0; calls < 100; calls++) call(circuit, 'cancelled');
    circuit.open(TRIP, 50_000);
    expect(circuit.retryAfterMs(50_000)).toBeLessThanOrEqual(2 * (50_000 / 100));
  });

  it('takes no slot for a call that is made inside another', () => {
    const circuit = circuitIn('recovering');
    for (let slot = 0; slot < LIMIT.first; slot++) {
      const permit = permitFor(circuit, 0);
      circuit.admit(permit, 0);
      circuit.start(permit, true, 0);
    }
    expect([admit(circuit), admit(circuit, 0, true)]).toEqual(['hold', 'pass']);
  });
});
