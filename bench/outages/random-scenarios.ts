import { seeded } from './random.js';
import type { Conditions, Scenario } from './scenario.js';

/** What a fault does, given the rate offered, a severity from 0 to 1, and how far it has run. */
type Fault = (rate: number, severity: number, progress: number) => Conditions;

const reduced = (rate: number, severity: number): number => rate * (0.75 - 0.6 * severity);

const FAULTS: Record<string, Fault> = {
  hang: () => ({ hangs: true }),
  refused: () => ({ errorRate: 1 }),
  blips: (_rate, severity, progress) => ((progress * 5) % 1 < 0.1 + 0.2 * severity ? { errorRate: 1 } : {}),
  errors: (_rate, severity) => ({ errorRate: 0.2 + 0.75 * severity }),
  overload: (rate, severity) => ({ capacity: reduced(rate, severity) }),
  shedding: (rate, severity) => ({ capacity: reduced(rate, severity), queueLimit: 10 }),
  quota: (rate, severity) => ({ quota: { perSecond: reduced(rate, severity), refill: 'steadily' } }),
  'window quota': (rate, severity) => ({ quota: { perSecond: reduced(rate, severity), refill: 'each second' } }),
  'cold start': (rate, _severity, progress) =>
    progress < 0.25 ? { errorRate: 1 } : { capacity: rate * (0.1 + (1.9 * (progress - 0.25)) / 0.75) },
};

/** The kinds of fault take turns; everything else is drawn from the seed. */
export function randomScenario(seed: number): Scenario {
  const random = seeded(seed, 0);
  const between = (low: number, high: number): number => low * (high / low) ** random();
  const sometimes = <T>(chance: number, value: T, otherwise: T): T => (random() < chance ? value : otherwise);

  const [name, fault] = Object.entries(FAULTS)[seed % Object.keys(FAULTS).length]!;
  const rate = between(2, 1000);
  const instances = sometimes(0.5, Math.ceil(Math.min(between(1, 30), rate)), 1);
  const burst = sometimes(0.25, Math.ceil(Math.min(between(2, 50), rate / instances)), 1);
  const latencyMs = between(5, 600);
  const slowMethod = sometimes(
    0.25,
    { share: between(0.05, 0.5), latencyMs: Math.min(2000, latencyMs * between(3, 30)) },
    undefined,
  );
  // A timeout shorter than a few turns in the queue would put the dependency's capacity out of anyone's reach.
  const shortestMs = Math.max(100, 20_000 / rate);
  const chosenMs = Math.max(shortestMs, (slowMethod?.latencyMs ?? latencyMs) * between(2, 30));
  const timeoutMs = sometimes(0.25, 10_000, Math.min(10_000, chosenMs));
  const errorRate = sometimes(0.6, between(0.005, 0.15), 0);
  const afterwards = sometimes<Conditions>(
    0.2,
    {
      errorRate: between(0.02, 0.2),
      slowdown: Math.min(between(1, 5), timeoutMs / 2 / (slowMethod?.latencyMs ?? latencyMs)),
    },
    {},
  );
  const severity = random();
  // Long enough for every breaker to see the fault: several timeouts, and some dozens of calls at each instance.
  const faultSeconds = Math.max(between(10, 120), (6 * timeoutMs) / 1000, (60 * instances) / rate);
  const from = faultSeconds / 2;

  return {
    name,
    seconds: faultSeconds * 2.25,
    rate,
    burst,
    instances,
    latencyMs,
    slowMethod,
    timeoutMs,
    at(second) {
      const progress = (second - from) / faultSeconds;
      if (progress < 0) return { errorRate };
      return { errorRate, ...(progress < 1 ? fault(rate, severity, progress) : afterwards) };
    },
  };
}
