import { CircuitBreakerRegistry, type AttemptContext, type Breaker, type BreakerOptions } from 'nestjs-firebreak';
import { methodsWithSignal, type Send } from './methods.js';
import type { Contender, Guard } from './simulate.js';

function breakerWith(options: BreakerOptions): Breaker {
  return new CircuitBreakerRegistry({ breakers: { api: options }, logger: false }).get('api');
}

function guardOf(breaker: Breaker, call: Guard['call']): Guard {
  return { call, opens: () => breaker.snapshot().totals.opens, isClosed: () => breaker.state === 'closed' };
}

function firebreak(name: string, statesTimeout: boolean, takesSignal: boolean): Contender {
  return {
    name: `nestjs-firebreak, ${name}`,
    create(timeout) {
      const breaker = breakerWith(statesTimeout ? { timeout } : {});
      const withSignal = (send: Send) => (attempt: AttemptContext) => (void attempt.signal, send());
      return guardOf(breaker, (send) => breaker.execute(takesSignal ? withSignal(send) : send));
    },
    async createForKinds(timeout, kinds) {
      // A wrapped function is given no signal, so work that takes one is a decorated method.
      if (takesSignal) {
        const { breaker, methods, close } = await methodsWithSignal(kinds);
        return { ...guardOf(breaker, (send, kind) => methods[kind!]!(send)), close };
      }
      const breaker = breakerWith(statesTimeout ? { timeout } : {});
      const functions = new Map(kinds.map((kind) => [kind, breaker.wrap((send: Send) => send())]));
      return guardOf(breaker, (send, kind) => functions.get(kind!)!(send));
    },
  };
}

/** The work takes the signal, so it gets the default timeout of 10 s. */
export const NO_OPTIONS = firebreak('no options', false, true);

/** It has the same well-chosen timeout as the peers. */
export const WITH_TIMEOUT = firebreak('timeout set', true, false);

/** The work takes no signal, so it has no timeout at all. */
export const NO_TIMEOUT = firebreak('no options and no signal', false, false);
