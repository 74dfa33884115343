// A pool of fake targets, for specs under fake timers.
import { CircuitBreakerRegistry } from 'nestjs-firebreak';
import { outcomeOf } from './calls.js';

/** Targets a, b and c, each of which answers with its name unless `faults` says otherwise. */
export function pool(options = {}, faults = {}) {
  const registry = new CircuitBreakerRegistry({ logger: false });
  const breaker = registry.register('pool', { targets: ['a', 'b', 'c'], ...options });
  const seen: string[] = [];
  const work = async ({ target }) => (seen.push(target), faults[target]?.() ?? target);
  const call = (callOptions?) => outcomeOf(breaker.execute(work, callOptions));
  /** The targets that so many calls in a row reach. */
  async function route(calls: number) {
    seen.length = 0;
    for (let made = 0; made < calls; made++) await call();
    return seen.join('');
  }
  return { registry, breaker, faults, seen, call, route };
}

export const brittle = { trip: { consecutiveFailures: 1 }, openFor: '1s' };
export const countOf = (target: string, route: string) => route.split(target).length - 1;

export const fails = () => Promise.reject(new Error('down'));
export const refuses = () => Promise.reject(Object.assign(new Error('no connection'), { code: 'ECONNREFUSED' }));
export const answers = (status: number, retryAfter?: string) => () =>
  new Response(null, { status, headers: retryAfter === undefined ? {} : { 'retry-after': retryAfter } });
