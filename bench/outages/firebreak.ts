import { CircuitBreakerRegistry, type AttemptContext } from 'nestjs-firebreak';
import type { Contender } from './simulate.js';

function firebreak(name: string, statesTimeout: boolean, takesSignal: boolean): Contender {
  return {
    name: `nestjs-firebreak, ${name}`,
    create(timeout) {
      const options = statesTimeout ? { timeout } : {};
      const breaker = new CircuitBreakerRegistry({ breakers: { api: options }, logger: false }).get('api');
      const withSignal = (send: () => Promise<void>) => (attempt: AttemptContext) => (void attempt.signal, send());
      return {
        call: (send) => breaker.execute(takesSignal ? withSignal(send) : send),
        opens: () => breaker.snapshot().totals.opens,
        isClosed: () => breaker.state === 'closed',
      };
    },
  };
}

/** The work takes the signal, so it gets the default timeout of 10 s. */
export const NO_OPTIONS = firebreak('no options', false, true);

/** It has the same well-chosen timeout as the peers. */
export const WITH_TIMEOUT = firebreak('timeout set', true, false);

/** The work takes no signal, so it has no timeout at all. */
export const NO_TIMEOUT = firebreak('no options and no signal', false, false);
