import { CircuitOpenError, type CircuitBreakerRegistry } from 'nestjs-firebreak';
import { setTimeout as sleep } from 'node:timers/promises';
import { check } from './audit.js';
import type { Dependency, Job } from './dependency.js';
import type { Trial } from './trials.js';

/** The moods of `search`, in turn. They change by the count of its calls, so that a short soak meets them all. */
const MOODS = ['well', 'fails', 'well', 'hangs'] as const;
const CALLS_IN_A_MOOD = 400;
/** Longer than the soak's timeout. */
const HANG_MS = 400;

/** Three endpoints behind one default breaker. One fails or hangs alone at times, and the other two must not pay for it. */
export function mixedKinds(registry: CircuitBreakerRegistry, dependency: Dependency, random: () => number): Trial {
  const breaker = registry.get('endpoints');
  const sent = { well: 0, fails: 0, hangs: 0 };
  const [searches, others] = [
    { calls: 0, refused: 0 },
    { calls: 0, refused: 0 },
  ];

  const endpoint = (work: () => Promise<unknown>, timeout?: false): ((job: Job) => Promise<string>) =>
    breaker.wrap(
      async (job: Job) => {
        dependency.check(job);
        await work();
        return job.tenant;
      },
      { timeout },
    );
  // These two have no timeout, so that a busy machine cannot make them fail.
  const read = endpoint(() => Promise.resolve(), false);
  const report = endpoint(() => sleep(20), false);
  const search = endpoint(async () => {
    const mood = MOODS[Math.floor(searches.calls / CALLS_IN_A_MOOD) % MOODS.length]!;
    sent[mood]++;
    if (mood === 'fails') throw { status: 500 };
    if (mood === 'hangs') await sleep(HANG_MS, undefined, { ref: false });
  });

  return {
    async call(job) {
      const draw = random();
      const [call, books] = draw < 0.4 ? [search, searches] : [draw < 0.9 ? read : report, others];
      books.calls++;
      try {
        return await call(job);
      } catch (error) {
        if (error instanceof CircuitOpenError) books.refused++;
        throw error;
      }
    },
    audit() {
      check(
        sent.fails > 0 && searches.refused > 0,
        `an endpoint that was sent ${sent.fails} calls to fail and ${sent.hangs} to hang had ${searches.refused} of ${searches.calls} refused`,
      );
      check(
        others.calls > 0 && others.refused === 0,
        `${others.refused} of ${others.calls} calls beside it were refused`,
      );
    },
  };
}
