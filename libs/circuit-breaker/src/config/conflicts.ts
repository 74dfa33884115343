import { show } from '../errors/wording.js';
import { DEFAULT_TIMEOUT_MS } from './resolve.js';
import type { Layer } from './schema.js';

/** An option at fault, and why. */
export type Conflict = readonly [option: keyof Layer, text: string];

/** What only the merged options can show: a field that nobody set, and options that defeat each other. */
export function conflictsIn(options: Layer): Conflict[] {
  return [...missingFields(options), ...unreachableRules(options), ...reversedLimits(options)];
}

function* missingFields({ trip, window, recovery, hedge, bulkhead, rateLimit }: Layer): Generator<Conflict> {
  if (trip && Object.values(trip).every((value) => value === undefined)) {
    yield ['trip', 'trip is {}: state a rule, leave it out to have it tune itself, or write false'];
  }
  if (trip && trip.slowCallRate !== undefined && trip.slowCallDuration === undefined) {
    yield ['trip', `trip.slowCallRate is ${trip.slowCallRate}, but trip.slowCallDuration is missing`];
  }
  if (trip && trip.slowCallDuration !== undefined && trip.slowCallRate === undefined) {
    yield ['trip', `trip.slowCallDuration is ${trip.slowCallDuration} ms, but trip.slowCallRate is missing`];
  }
  if (typeof window === 'object' && window.calls === undefined) yield ['window', 'window.calls is missing'];
  if (typeof recovery === 'object' && !recovery.steps) yield ['recovery', 'recovery.steps is missing'];
  if (hedge && hedge.after === undefined) yield ['hedge', 'hedge.after is missing'];
  if (bulkhead && bulkhead.maxConcurrent === undefined) yield ['bulkhead', 'bulkhead.maxConcurrent is missing'];
  if (rateLimit && rateLimit.limit === undefined) yield ['rateLimit', 'rateLimit.limit is missing'];
}

function* unreachableRules(options: Layer): Generator<Conflict> {
  const { window, minimumCalls = 0, hedge, timeout = DEFAULT_TIMEOUT_MS } = options;
  const trip = options.trip || {};
  const calls = (typeof window === 'object' && window.calls) || Infinity;
  const counts = [
    ['minimumCalls', 'minimumCalls', minimumCalls],
    ['trip', 'trip.failureCount', trip.failureCount ?? 0],
  ] as const;
  for (const [option, field, count] of counts) {
    if (count > calls) yield [option, `${field} is ${count}, which window.calls (${calls}) can never hold`];
  }
  const durations = [
    ['trip', 'trip.slowCallDuration', trip.slowCallDuration],
    ['trip', 'trip.averageLatency', trip.averageLatency],
    ['hedge', 'hedge.after', hedge ? hedge.after : undefined],
  ] as const;
  for (const [option, field, ms = 0] of durations) {
    if (timeout && ms >= timeout) {
      yield [option, `${field} is ${ms} ms, but timeout (${timeout} ms) ends a call first: set it below the timeout`];
    }
  }
}

function* reversedLimits({ retry, openFor, recovery }: Layer): Generator<Conflict> {
  if (retry && (retry.delay ?? 0) > (retry.maxDelay ?? Infinity)) {
    yield ['retry', `retry.delay is ${retry.delay} ms, which is above retry.maxDelay (${retry.maxDelay} ms)`];
  }
  if (typeof openFor === 'object' && (openFor.initial ?? 0) > (openFor.max ?? Infinity)) {
    yield ['openFor', `openFor.initial is ${openFor.initial} ms, which is above openFor.max (${openFor.max} ms)`];
  }
  const steps = (typeof recovery === 'object' && recovery.steps) || [];
  if (steps.some((step, index) => step < (steps[index - 1] ?? 0))) {
    yield ['recovery', `recovery.steps is ${show(steps)}: the shares must rise`];
  }
}
