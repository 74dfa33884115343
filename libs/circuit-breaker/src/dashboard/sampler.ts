import { mapValues, pickBy } from 'es-toolkit';
import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Counts } from '../metrics/counts.js';
import type { Latency } from '../metrics/latency.js';
import type { LatencySummary } from '../metrics/snapshot.js';
import type { History, Pulse, Refusals, Traffic } from './api.js';

export const STEP_MS = 2000;
/** Five minutes. */
const STEPS = 150;
/** Ten seconds: what "now" means for a rate, and one bar of a trend. */
const RECENT_STEPS = 5;
/** Calls hang once they have had no answer for this long, and for `HANG_FACTOR` times their p99. */
const SHORTEST_HANG_MS = 4000;
const HANG_FACTOR = 3;
/**
 * Answers are slow once this many calls are in flight, and the p95 is this long and `factor` times the usual. The usual is
 * the lowest so far, which drifts up to twice as much in five minutes, so that a lasting change ends up as usual.
 */
const SLOW = { inFlight: 10, shortestMs: 1000, factor: 5, driftPerStep: 2 ** (1 / STEPS) };

const OUTCOMES = ['successes', 'failures', 'rejected', 'ignored'] as const;

/** A circuit's samples, oldest first. Five minutes of them take 3.6 KB. */
class Series {
  readonly counts: Traffic<Float32Array>;
  readonly p50: Float32Array;
  readonly p95: Float32Array;
  /** The first sample that found calls in flight, if none has had an answer since. */
  waitingSince: number | undefined = undefined;
  /** The latency at the latest sample in which a call had ended. */
  latest: LatencySummary = { mean: 0, p50: 0, p95: 0, p99: 0 };
  usualP95 = Infinity;
  private readonly totals = perOutcome(() => 0);

  constructor(steps: number) {
    this.counts = perOutcome(() => new Float32Array(steps));
    this.p50 = new Float32Array(steps).fill(NaN);
    this.p95 = new Float32Array(steps).fill(NaN);
  }

  sample(counts: Counts, latency: Latency, now: number): void {
    const { totals } = this;
    const hasEnded = counts.successes > totals.successes || counts.failures > totals.failures;
    if (counts.inFlight === counts.flowing) this.waitingSince = undefined;
    else if (hasEnded || this.waitingSince === undefined) this.waitingSince = now;
    if (hasEnded) {
      this.latest = latency.summary();
      this.usualP95 = Math.min(this.latest.p95, Math.max(1, this.usualP95) * SLOW.driftPerStep);
    }
    append(this.p50, hasEnded ? this.latest.p50 : NaN);
    append(this.p95, hasEnded ? this.latest.p95 : NaN);
    for (const outcome of OUTCOMES) {
      append(this.counts[outcome], counts[outcome] - totals[outcome]);
      totals[outcome] = counts[outcome];
    }
  }
}

const NEVER_CALLED = new Series(STEPS);

/** Turns the totals that breakers keep anyway into rates over time, so that calls pay nothing for the charts. */
export class Sampler {
  private readonly series = new WeakMap<CircuitEntry, Series>();
  /** The totals of refusals at the bounds of the recent steps, oldest first. */
  private readonly refusals = new WeakMap<BreakerCore, Refusals[]>();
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
      if (!this.series.has(core.root) && !wasCalled(core.root)) continue;
      this.sampleOne(core.root, core.latency, STEPS);
      if (core.keysAreHosts) for (const host of core.children()) this.sampleOne(host, host.hostLatency!, RECENT_STEPS);
      this.refusals.set(core, [...(this.refusals.get(core) ?? [{}]).slice(-RECENT_STEPS), { ...core.meter.refusals }]);
    }
  }

  /** Of a breaker's own circuit, or of a host. */
  pulse(circuit: CircuitEntry): Pulse {
    const { counts, waitingSince, latest, usualP95 } = this.seriesOf(circuit);
    const steps = Math.min(Math.max(this.taken, 1), RECENT_STEPS);
    const pulse: Pulse = { traffic: perOutcome((outcome) => this.rate(counts[outcome], steps, steps)) };
    const awaited = circuit.counts.inFlight - circuit.counts.flowing;
    const waitedMs = waitingSince === undefined || awaited === 0 ? 0 : Math.round(this.sampledAt - waitingSince);
    if (waitedMs >= Math.max(SHORTEST_HANG_MS, HANG_FACTOR * latest.p99)) pulse.unansweredMs = waitedMs;
    if (awaited >= SLOW.inFlight && latest.p95 >= Math.max(SLOW.shortestMs, SLOW.factor * usualP95))
      pulse.isSlow = true;
    return pulse;
  }

  recentRefusals(core: BreakerCore): Refusals {
    const refusals = this.refusals.get(core) ?? [{}];
    const added = mapValues(refusals.at(-1)!, (total = 0, reason) => total - (refusals[0]![reason] ?? 0));
    return pickBy(added, (count) => count > 0);
  }

  trend(core: BreakerCore): Traffic<number[]> {
    return this.rates(core, STEPS / RECENT_STEPS, RECENT_STEPS);
  }

  history(core: BreakerCore): History {
    const { p50, p95 } = this.seriesOf(core.root);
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

  private sampleOne(circuit: CircuitEntry, latency: Latency, steps: number): void {
    if (!this.series.has(circuit)) this.series.set(circuit, new Series(steps));
    this.series.get(circuit)!.sample(circuit.counts, latency, this.sampledAt);
  }

  private seriesOf(circuit: CircuitEntry): Series {
    return this.series.get(circuit) ?? NEVER_CALLED;
  }

  /** The last `length` rates, each over `steps` steps. */
  private rates(core: BreakerCore, length: number, steps: number): Traffic<number[]> {
    const { counts } = this.seriesOf(core.root);
    return perOutcome((outcome) =>
      Array.from({ length }, (_, index) => this.rate(counts[outcome], (length - index) * steps, steps)),
    );
  }

  /** Over `steps` steps, of which the first is `ago` steps from the end. */
  private rate(counts: Float32Array, ago: number, steps: number): number {
    let calls = 0;
    let ms = 0;
    for (let back = ago; back > ago - steps; back--) {
      calls += counts[counts.length - back]!;
      ms += this.stepsMs[STEPS - back]!;
    }
    return round((calls * 1000) / ms);
  }
}

function wasCalled({ counts }: CircuitEntry): boolean {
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
  values.copyWithin(0, 1)[values.length - 1] = value;
}

function round(value: number): number {
  return Math.round(value * 1000) / 1000;
}
