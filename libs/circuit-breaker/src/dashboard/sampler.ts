import { mapValues, pickBy } from 'es-toolkit';
import type { BreakerCore } from '../breaker/breaker-core.js';
import type { History, Refusals, Traffic } from './api.js';

export const STEP_MS = 2000;
/** Five minutes. */
const STEPS = 150;
/** Ten seconds: what "now" means for a rate, and one bar of a trend. */
const RECENT_STEPS = 5;
/** Calls hang once they have had no answer for this long, and for `HANG_FACTOR` times the breaker's p99. */
const SHORTEST_HANG_MS = 4000;
const HANG_FACTOR = 3;

const OUTCOMES = ['successes', 'failures', 'rejected', 'ignored'] as const;

/** A breaker's samples, oldest first, in 3.6 KB. */
class Series {
  readonly counts = perOutcome(() => new Float32Array(STEPS));
  readonly p50 = new Float32Array(STEPS).fill(NaN);
  readonly p95 = new Float32Array(STEPS).fill(NaN);
  /** The totals of refusals at the bounds of the recent steps, oldest first. */
  readonly refusals: Refusals[] = [{}];
  /** The first sample that found calls in flight, if none has had an answer since. */
  waitingSince: number | undefined = undefined;
  private readonly totals = perOutcome(() => 0);

  sample({ root: { counts }, latency, meter }: BreakerCore, now: number): void {
    const { totals } = this;
    const hasEnded = counts.successes > totals.successes || counts.failures > totals.failures;
    if (counts.inFlight === counts.flowing) this.waitingSince = undefined;
    else if (hasEnded || this.waitingSince === undefined) this.waitingSince = now;
    if (this.refusals.push({ ...meter.refusals }) > RECENT_STEPS + 1) this.refusals.shift();
    const summary = hasEnded ? latency.summary() : undefined;
    append(this.p50, summary?.p50 ?? NaN);
    append(this.p95, summary?.p95 ?? NaN);
    for (const outcome of OUTCOMES) {
      append(this.counts[outcome], counts[outcome] - totals[outcome]);
      totals[outcome] = counts[outcome];
    }
  }
}

const NEVER_CALLED = new Series();

/** Turns the totals that breakers keep anyway into rates over time, so that calls pay nothing for the charts. */
export class Sampler {
  private readonly series = new WeakMap<BreakerCore, Series>();
  /** How long each step really took: a busy process samples late. */
  private readonly stepsMs = new Float32Array(STEPS).fill(STEP_MS);
  private sampledAt = performance.now();
  private taken = 0;

  sample(cores: Iterable<BreakerCore>): void {
    const now = performance.now();
    append(this.stepsMs, Math.max(1, now - this.sampledAt));
    this.sampledAt = now;
    this.taken = Math.min(this.taken + 1, STEPS);
    for (const core of cores) {
      if (!this.series.has(core) && wasCalled(core)) this.series.set(core, new Series());
      this.series.get(core)?.sample(core, now);
    }
  }

  traffic(core: BreakerCore): Traffic {
    const { counts } = this.seriesOf(core);
    const steps = Math.min(Math.max(this.taken, 1), RECENT_STEPS);
    return perOutcome((outcome) => this.rate(counts[outcome], STEPS - steps, steps));
  }

  recentRefusals(core: BreakerCore): Refusals {
    const { refusals } = this.seriesOf(core);
    const added = mapValues(refusals.at(-1)!, (total = 0, reason) => total - (refusals[0]![reason] ?? 0));
    return pickBy(added, (count) => count > 0);
  }

  /** How long the breaker's calls have hung, or `undefined` if they do not. */
  unansweredMs(core: BreakerCore): number | undefined {
    const { waitingSince } = this.seriesOf(core);
    const { inFlight, flowing } = core.root.counts;
    if (waitingSince === undefined || inFlight === flowing) return undefined;
    const waitedMs = Math.round(this.sampledAt - waitingSince);
    return waitedMs >= Math.max(SHORTEST_HANG_MS, HANG_FACTOR * core.latency.summary().p99) ? waitedMs : undefined;
  }

  trend(core: BreakerCore): Traffic<number[]> {
    return this.rates(core, STEPS / RECENT_STEPS, RECENT_STEPS);
  }

  history(core: BreakerCore): History {
    const { p50, p95 } = this.seriesOf(core);
    const latencies = (values: Float32Array): (number | null)[] =>
      Array.from(values.subarray(STEPS - this.taken), (ms) => (Number.isNaN(ms) ? null : round(ms)));
    // Counted back from now, so that the times stay in order when the wall clock is set.
    let endedAt = Date.now() - (performance.now() - this.sampledAt);
    const at: number[] = [];
    for (let step = STEPS - 1; at.length < this.taken; step--) {
      at.unshift(Math.round(endedAt));
      endedAt -= this.stepsMs[step]!;
    }
    return { at, ...this.rates(core, this.taken, 1), p50: latencies(p50), p95: latencies(p95) };
  }

  private seriesOf(core: BreakerCore): Series {
    return this.series.get(core) ?? NEVER_CALLED;
  }

  /** The last `length` rates, each over `steps` steps. */
  private rates(core: BreakerCore, length: number, steps: number): Traffic<number[]> {
    const { counts } = this.seriesOf(core);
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

function wasCalled({ root: { counts } }: BreakerCore): boolean {
  return counts.inFlight > 0 || OUTCOMES.some((outcome) => counts[outcome] > 0);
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
