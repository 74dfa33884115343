import { Circuit } from '../circuit/circuit.js';
import type { Result } from '../circuit/ticket.js';
import type { CircuitState } from '../errors/circuit-state.js';
import { DEFAULT_TIMEOUT_MS } from '../options/resolve.js';
import type { Finding } from '../policies/recognise.js';
import type { Engine } from './engine.js';
import type { EventDetails, EventOrigin } from './events.js';
import { Tally } from './tally.js';

/** How long callers have waited in vain, overlaps counted once, since the dependency last answered. */
interface Silence {
  waitedMs: number;
  until: number;
}

/** One circuit of a breaker: its own, a key's or a target's. */
export class Branch extends Circuit {
  readonly tally: Tally;
  private silence: Silence | undefined = undefined;

  constructor(
    readonly engine: Engine,
    /** The key or the target. The breaker's own circuit has none. */
    readonly id: string | undefined,
  ) {
    super(engine.settings);
    this.tally = new Tally(id === undefined ? undefined : engine.root.tally);
  }

  get origin(): EventOrigin {
    const breaker = this.engine.name;
    return this.id === undefined ? { breaker } : { breaker, key: this.id };
  }

  emit(details: EventDetails): void {
    this.engine.runtime.emit(Object.assign(details, this.origin));
  }

  recordLatency(ms: number, now: number): void {
    this.engine.latency.record(ms, now);
  }

  /**
   * What a finding means for the circuit. A cancellation is ignored, until callers have together waited a whole
   * timeout with no answer: a dependency that hangs must not hide behind callers who give up first.
   */
  weigh(finding: Finding, startedAt: number, timeoutMs: number, now: number): Result {
    if (finding === 'success' || finding === 'failure') {
      this.silence = undefined;
      return finding;
    }
    if (finding === 'timeout') return finding;
    if (finding !== 'cancelled') return 'ignore';
    const silence = (this.silence ??= { waitedMs: 0, until: startedAt });
    silence.waitedMs += now - Math.max(startedAt, silence.until);
    silence.until = now;
    return silence.waitedMs >= (timeoutMs === Infinity ? DEFAULT_TIMEOUT_MS : timeoutMs) ? 'timeout' : 'ignore';
  }

  protected changed(from: CircuitState, to: CircuitState, now: number): void {
    if (to === 'closed') this.silence = undefined;
    this.engine.changed(this, from, to, now);
  }

  protected mayProbe(now: number): boolean {
    return this.engine.runtime.fleet?.mayProbe(this, now) ?? true;
  }
}
