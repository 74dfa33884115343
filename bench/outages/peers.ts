import {
  circuitBreaker,
  ConsecutiveBreaker,
  CountBreaker,
  ExponentialBackoff,
  handleAll,
  SamplingBreaker,
  type ICircuitBreakerOptions,
} from 'cockatiel';
import Opossum from 'opossum';
import type { Contender } from './simulate.js';

function opossum(name: string, options: Opossum.Options): Contender {
  return {
    name: `opossum, ${name}`,
    create(timeout) {
      // Percentiles and snapshots decide nothing, and would take most of the run's time.
      const reporting = { rollingPercentilesEnabled: false, enableSnapshots: false };
      const breaker = new Opossum((send: () => Promise<void>) => send(), { ...options, ...reporting, timeout });
      let opens = 0;
      breaker.on('open', () => opens++);
      return { call: (send) => breaker.fire(send), opens: () => opens };
    },
  };
}

function cockatiel(name: string, options: () => ICircuitBreakerOptions): Contender {
  return {
    name: `cockatiel, ${name}`,
    needsTimeout: true,
    create() {
      const breaker = circuitBreaker(handleAll, options());
      let opens = 0;
      breaker.onBreak(() => opens++);
      return { call: (send) => breaker.execute(send), opens: () => opens };
    },
  };
}

/** The formula of Google's SRE book, over buckets of a second. */
function sreThrottle(k: number, windowSeconds: number): Contender {
  return {
    name: `SRE throttle, k ${k} over ${windowSeconds} s`,
    needsTimeout: true,
    create() {
      const buckets = [{ requests: 0, accepts: 0 }];
      const total = { requests: 0, accepts: 0 };
      setInterval(() => {
        if (buckets.unshift({ requests: 0, accepts: 0 }) <= windowSeconds) return;
        const expired = buckets.pop()!;
        total.requests -= expired.requests;
        total.accepts -= expired.accepts;
      }, 1000);
      const count = (accepts: number): void => {
        for (const sums of [total, buckets[0]!]) {
          sums.requests++;
          sums.accepts += accepts;
        }
      };
      return {
        async call(send) {
          try {
            if (Math.random() < (total.requests - k * total.accepts) / (total.requests + 1))
              throw new Error('Throttled');
            await send();
            count(1);
          } catch (error) {
            count(0);
            throw error;
          }
        },
        opens: () => 0,
      };
    },
  };
}

const WAITS: Record<string, () => ICircuitBreakerOptions['halfOpenAfter']> = {
  '250 ms': () => 250,
  '1 s': () => 1000,
  '250 ms to 5 s': () => new ExponentialBackoff({ initialDelay: 250, maxDelay: 5000 }),
  '1 s to 30 s': () => new ExponentialBackoff({ initialDelay: 1000, maxDelay: 30_000 }),
};

const RULES: Record<string, () => ICircuitBreakerOptions['breaker']> = {
  '5 in a row': () => new ConsecutiveBreaker(5),
  '20 in a row': () => new ConsecutiveBreaker(20),
  '50% of 20 calls': () => new CountBreaker({ threshold: 0.5, size: 20 }),
  '50% of 5 s': () => new SamplingBreaker({ threshold: 0.5, duration: 5000, minimumRps: 2 }),
};

export const OPOSSUM_DEFAULTS = opossum('defaults', {});

export const COCKATIEL_README = cockatiel('README (5 in a row, 10 s)', () => ({
  breaker: new ConsecutiveBreaker(5),
  halfOpenAfter: 10_000,
}));

/** The settings that the peers document, then a grid of tuned ones. */
export const PEERS: readonly Contender[] = [
  OPOSSUM_DEFAULTS,
  COCKATIEL_README,
  cockatiel('README (20% of 30 s, 10 s)', () => ({
    breaker: new SamplingBreaker({ threshold: 0.2, duration: 30_000 }),
    halfOpenAfter: 10_000,
  })),
  cockatiel('README (5 in a row, default backoff)', () => ({
    breaker: new ConsecutiveBreaker(5),
    halfOpenAfter: new ExponentialBackoff(),
  })),
  ...[1000, 5000].flatMap((resetTimeout) =>
    [2000, 10_000].map((rollingCountTimeout) =>
      opossum(`50% of ${rollingCountTimeout / 1000} s, ${resetTimeout / 1000} s`, {
        resetTimeout,
        rollingCountTimeout,
        volumeThreshold: 10,
      }),
    ),
  ),
  ...Object.entries(RULES).flatMap(([rule, breaker]) =>
    Object.entries(WAITS).map(([wait, halfOpenAfter]) =>
      cockatiel(`${rule}, ${wait}`, () => ({ breaker: breaker(), halfOpenAfter: halfOpenAfter() })),
    ),
  ),
  sreThrottle(2, 120),
  sreThrottle(2, 10),
  sreThrottle(1.1, 10),
  sreThrottle(1.1, 2),
];

export const NO_BREAKER: Contender = {
  name: 'no breaker',
  needsTimeout: true,
  create: () => ({ call: (send) => send(), opens: () => 0 }),
};
