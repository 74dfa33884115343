import type { Engine } from '../breaker/engine.js';
import type { History, Traffic } from './api.js';

export const STEP_MS = 2000;
/** Five minutes. */
const STEPS = 150;
/** Ten seconds: what "now" means for a rate, and one bar of a trend. */
const RECENT_STEPS = 5;

const OUTCOMES = ['successes', 'failures', 'rejected', 'ignored'] as const;

/** A breaker's samples, oldest first, in 3.6 KB. */
class Series {
  readonly counts = perOutcome(() => new Float32Array(STEPS));
  readonly p50 = new Float32Array(STEPS).fill(NaN);
  readonly p95 = new Float32Array(STEPS).fill(NaN);
  private readonly totals = perOutcome(() => 0);

  sample({ root: { tally }, latency }: Engine): void {
    const { totals } = this;
    const hasEnded = tally.successes > totals.successes || tally.failures > totals.failures;
    const summary = hasEnded ? latency.summary() : undefined;
    append(this.p50, summary?.p50 ?? NaN);
    append(this.p95, summary?.p95 ?? NaN);
    for (const outcome of OUTCOMES) {
      append(this.counts[outcome], tally[outcome] - totals[outcome]);
      totals[outcome] = tally[outcome];
    }
  }
}

const NEVER_CALLED = new Series();

/** Turns the totals that breakers keep anyway into rates over time, so that calls pay nothing for the charts. */
export class Sampler {
  private readonly series = new WeakMap<Engine, Series>();
  /** How long each step really took: a busy process samples late. */
  private readonly stepsMs = new Float32Array(STEPS).fill(STEP_MS);
  private sampledAt = performance.now();
  private taken = 0;

  sample(engines: Iterable<Engine>): void {
    const now = performance.now();
    append(this.stepsMs, Math.max(1, now - this.sampledAt));
    this.sampledAt = now;
    this.taken = Math.min(this.taken + 1, STEPS);
    for (const engine of engines) {
      if (!this.series.has(engine) && OUTCOMES.some((outcome) => engine.root.tally[outcome] > 0)) {
        this.series.set(engine, new Series());
      }
      this.series.get(engine)?.sample(engine);
    }
  }

  traffic(engine: Engine): Traffic {
    const { counts } = this.seriesOf(engine);
    const steps = Math.min(Math.max(this.taken, 1), RECENT_STEPS);
    return perOutcome((outcome) => this.rate(counts[outcome], STEPS - steps, steps));
  }

  trend(engine: Engine): Traffic<number[]> {
    return this.rates(engine, STEPS / RECENT_STEPS, RECENT_STEPS);
  }

  history(engine: Engine): History {
    const { p50, p95 } = this.seriesOf(engine);
    const latencies = (values: Float32Array): (number | null)[] =>
      Array.from(values.subarray(STEPS - this.taken), (ms) => (Number.isNaN(ms) ? null : round(ms)));
    // Counted back from now, so that the times stay in order when the wall clock is set.
    let endedAt = Date.now() - (performance.now() - this.sampledAt);
    const at: number[] = [];
    for (let step = STEPS - 1; at.length < this.taken; step--) {
      at.unshift(Math.round(endedAt));
      endedAt -= this.stepsMs[step]!;
    }
    return { at, ...this.rates(engine, this.taken, 1), p50: latencies(p50), p95: latencies(p95) };
  }

  private seriesOf(engine: Engine): Series {
    return this.series.get(engine) ?? NEVER_CALLED;
  }

  /** The last `length` rates, each over `steps` steps. */
  private rates(engine: Engine, length: number, steps: number): Traffic<number[]> {
    const { counts } = this.seriesOf(engine);
    return perOutcome((outcome) =>
      Array.from({ length }, (_, index) => this.rate(counts[outcome], STEPS - (length - index) * steps, steps)),
    );
  }

  private rate(counts: Float32Array, from: number, steps: number): number {
    let calls = 0;
    let ms = 0;
    for (let step = from; step < from + steps; step++) {
      calls += counts[step]!;
      ms += this.stepsMs[step]!;
    }
    return round((calls * 1000) / ms);
  }
}

function perOutcome<Value>(valueOf: (outcome: keyof Traffic) => Value): Traffic<Value> {
  return {
    successes: valueOf('successes'),
    failures: valueOf('failures'),
    rejected: valueOf('rejected'),
    ignored: valueOf('ignored'),
  };
}

function append(values: Float32Array, value: number): void {
  values.copyWithin(0, 1)[STEPS - 1] = value;
}

function round(value: number): number {
  return Math.round(value * 1000) / 1000;
}
