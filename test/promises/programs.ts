// The parts of the programs in these specs. They all run in virtual time.
import { CircuitOpenError, type Breaker, type BreakerOptions } from 'nestjs-firebreak';
import { breakerWith, outcomeOf } from '../support/calls.js';
import { inVirtualTime, now, sleep } from './virtual-time.js';

export const httpError = (status: number, headers = {}) =>
  Object.assign(new Error(`HTTP ${status}`), { status, headers });
export const networkError = (code: string) => Object.assign(new Error(code), { code });
export const times = (length: number, make) => Array.from({ length }, (_, index) => make(index));
export const isRefusal = (outcome: unknown) => outcome instanceof CircuitOpenError;
export const within = (fromMs: number, toMs: number) => now() >= fromMs && now() < toMs;

export type Wrapper = Pick<Breaker, 'wrap'>;
const NO_BREAKER = { wrap: (work) => work } as Wrapper;

/**
 * One kind of call. It resolves to `'ok'` or to its error, and notes when the dependency was reached.
 * `fault` gives the error for a call, `'hang'`, or nothing if it succeeds.
 */
export function endpoint(breaker: Wrapper, fault: (input) => unknown = () => false, latencyMs = 20, options = {}) {
  const sentAt: number[] = [];
  const call = breaker.wrap(async (input?) => {
    sentAt.push(now());
    const error = fault(input);
    if (error === 'hang') await new Promise(() => {});
    await sleep(error ? 2 : latencyMs);
    if (error) throw error;
    return 'ok';
  }, options);
  const sentBetween = (fromMs, toMs) => sentAt.filter((at) => at >= fromMs && at < toMs).length;
  return Object.assign((input?) => outcomeOf(call(input)), { sentAt, sentBetween });
}

/** Makes a call at each interval, whether or not the last has ended. A call's `outcome` is set when it ends. */
export async function every(intervalMs: number, untilMs: number, call) {
  const calls = [];
  for (; now() < untilMs; await sleep(intervalMs)) {
    const made = { at: now(), outcome: undefined, tookMs: Infinity };
    void call(calls.push(made)).then((outcome) => Object.assign(made, { outcome, tookMs: now() - made.at }));
  }
  await sleep(2000);
  return calls;
}

export const notOk = (calls, sinceMs = 0) => calls.filter(({ at, outcome }) => at >= sinceMs && outcome !== 'ok');

export async function inTurn(count: number, call) {
  const outcomes = [];
  while (outcomes.length < count) outcomes.push(await call(outcomes.length));
  return outcomes;
}

/** Calls until the circuit refuses. */
export async function trip(call) {
  for (let calls = 0; calls < 200; calls++) if (isRefusal(await call())) return;
  throw new Error('The circuit never refused.');
}

export function withBreaker<T>(program: (breaker: Breaker) => Promise<T>, options: BreakerOptions = {}, seed = 1) {
  return inVirtualTime(() => program(breakerWith(options)), seed);
}

export async function bothWays<T>(program: (breaker: Wrapper) => Promise<T>, options: BreakerOptions = {}) {
  return { bare: await inVirtualTime(() => program(NO_BREAKER)), guarded: await withBreaker(program, options) };
}

export const gaps = (times: number[]) => times.slice(1).map((at, index) => at - times[index]);
