import { Circuit } from '../circuit/circuit.js';
import type { Result } from '../circuit/permit.js';
import type { CircuitState } from '../errors/circuit-state.js';
import type { Finding } from '../classify/recognise.js';
import type { BreakerCore } from './breaker-core.js';
import type { EventDetails, EventOrigin } from '../metrics/events.js';
import { Counts } from '../metrics/counts.js';

/** One circuit of a breaker: its own, a key's or a target's. */
export class CircuitEntry extends Circuit {
  readonly counts: Counts;
  /** How long callers have waited in vain since the last answer, overlaps counted once. Whole numbers keep a key small. */
  private silentMs = 0;
  private silenceCountedUntil = 0;

  constructor(
    readonly core: BreakerCore,
    /** The key or the target. The breaker's own circuit has none. */
    readonly id: string | undefined,
  ) {
    super(core.settings);
    this.counts = new Counts(id === undefined ? undefined : core.root.counts);
  }

  get origin(): EventOrigin {
    const breaker = this.core.name;
    return this.id === undefined ? { breaker } : { breaker, key: this.id };
  }

  emit(details: EventDetails): void {
    this.core.runtime.emit(Object.assign(details, this.origin));
  }

  recordLatency(ms: number, now: number): void {
    this.core.latency.record(ms, now);
    this.core.meter.timed(ms);
  }

  /** What a finding means for the circuit. */
  weigh(finding: Exclude<Finding, 'cancelled'>, now: number): Result {
    if (finding === 'success' || finding === 'failure') this.endSilence(now);
    return finding === 'refused' ? 'ignore' : finding;
  }

  /**
   * A cancellation is ignored, until callers have together waited `limitMs` with no answer: a dependency that hangs
   * must not hide behind callers who give up first. Where no wait is too long, as for a quiet feed, none counts.
   */
  weighVainWait(startedAt: number, limitMs: number, now: number): Result {
    if (limitMs === Infinity) return 'ignore';
    this.silentMs += Math.floor(now) - Math.max(Math.floor(startedAt), this.silenceCountedUntil);
    this.silenceCountedUntil = Math.floor(now);
    return this.silentMs >= limitMs ? 'timeout' : 'ignore';
  }

  protected changed(from: CircuitState, to: CircuitState, now: number): void {
    if (to === 'closed') this.endSilence(now);
    this.core.changed(this, from, to, now);
  }

  protected mayProbe(now: number): boolean {
    return this.core.runtime.fleet?.mayProbe(this, now) ?? true;
  }

  private endSilence(now: number): void {
    this.silentMs = 0;
    this.silenceCountedUntil = Math.floor(now);
  }
}
