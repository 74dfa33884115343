import { UNCOUNTED, type Result, type Permit } from '../circuit/permit.js';
import { CallTimeoutError } from '../errors/errors.js';
import type { Bulkhead } from '../limits/bulkhead.js';
import { classifyError, classifyValue } from '../classify/classify.js';
import type { Finding } from '../classify/recognise.js';
import { nextTurn } from './spent-failures.js';
import type { Alarm, Sleeper } from '../timers/timers.js';
import { discard } from '../classify/unread-body.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Call } from './call.js';
import { inflict } from './fault.js';
import { Limits } from './limits.js';
import { Scope } from './nesting.js';
import type { Applicant } from '../breaker/pool.js';

/** One pass through circuit, rate limit, bulkhead and timeout. It reports to its call once. */
export class Attempt implements Permit, Applicant, Sleeper {
  generation = UNCOUNTED;
  repeat = false;
  nested = false;
  mark: unknown = undefined;
  readonly turn = nextTurn();
  circuit: CircuitEntry;
  phase: 'waiting' | 'running' | 'streaming' | 'over' = 'waiting';
  /** The call's next unfinished attempt, while it hedges. */
  sibling: Attempt | undefined = undefined;
  /** Made when `signal` is first read: it costs several times the rest of a call. */
  controller: AbortController | undefined = undefined;
  /** Stops a stream's source. */
  teardown: (() => void) | undefined = undefined;
  limits: Limits | undefined = undefined;

  private alarm: Alarm | undefined = undefined;
  private scope: Scope | undefined = undefined;
  private abortReason: { reason: unknown } | undefined = undefined;
  /** What a stream's first value said, and how long it took. */
  private firstValue: { finding: Finding; latencyMs: number } | undefined = undefined;

  constructor(
    readonly call: Call,
    readonly number: number,
    public startedAt: number,
  ) {
    this.circuit = call.core.root;
  }

  get timeoutMs(): number {
    return this.call.settings.timeoutMs;
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.abortReason !== undefined) this.controller.abort(this.abortReason.reason);
    return this.controller.signal;
  }

  get target(): string | undefined {
    return this.circuit.origin.target;
  }

  get isGoodStream(): boolean {
    return this.firstValue?.finding === 'success';
  }

  /** Finds the attempt its circuit, and says whether that admits it. */
  enter(now: number): boolean {
    const { core, request } = this.call;
    const pool = request.key === undefined ? core.pool : undefined;
    if (pool === undefined) return this.tryEnter(core.circuit(request.key, now), now) || core.settings.observeOnly;
    if (pool.place(this, now)) return true;
    this.circuit = core.settings.observeOnly ? pool.next() : core.root;
    return core.settings.observeOnly;
  }

  hasTried(circuit: CircuitEntry): boolean {
    return this.call.repeats?.tried.has(circuit) ?? false;
  }

  tryEnter(circuit: CircuitEntry, now: number): boolean {
    this.circuit = circuit;
    this.repeat = this.hasTried(circuit);
    this.nested = Scope.within(holdsSlotOf, circuit);
    return circuit.admit(this, now);
  }

  /** Takes an admitted attempt on, through the limits if there are any. */
  proceed(now: number): void {
    const { rateLimit, bulkhead } = this.call.core;
    if (rateLimit === undefined && bulkhead === undefined) this.launch(now);
    else (this.limits = new Limits(this)).begin(now);
  }

  launch(now: number): void {
    const { call, circuit } = this;
    this.phase = 'running';
    this.startedAt = now;
    circuit.counts.addInFlight(1);
    if (this.timeoutMs !== Infinity) this.alarm = call.core.runtime.timers.set(this.timeoutMs, now, this);
    call.launched(this, now);
    if (circuit.isRationing || this.limits?.slot !== undefined || call.repeats?.retriesAlone)
      this.scope = new Scope(this);
    const fault = call.core.drawFault?.(circuit);
    if (fault === undefined) this.run();
    else inflict(fault, this, now);
  }

  /** The work's own code. */
  invoke(): unknown {
    const { request } = this.call;
    return request.invoke(request, this);
  }

  resolve(value: unknown): void {
    if (this.phase !== 'over') return this.settle(classifyValue(this.call, value), value, false);
    discard(value);
    this.release();
  }

  reject(error: unknown): void {
    if (this.phase !== 'over') this.settle(classifyError(this.call, error), error, true);
    else this.release();
  }

  /** A stream ended without an error. */
  complete(): void {
    if (this.phase !== 'over') this.conclude(this.firstValue?.finding ?? 'success', undefined, performance.now());
    this.release();
  }

  /** A stream's first value has come: the wait is over, but the outcome is still open. */
  beginStream(finding: Finding, now: number): void {
    this.phase = 'streaming';
    this.firstValue = { finding, latencyMs: now - this.startedAt };
    this.alarm?.cancel();
    const result = this.weigh(finding, now);
    // A stream may live for hours, and must not hold a probe's slot for that long.
    if (this.circuit.isRationing) this.circuit.record(this, result, now);
    if (this.limits?.slot === undefined) this.closeScope();
  }

  /** Ends the attempt before its work has: by a timeout, a cancellation, or a hedge that won. */
  stop(finding: Finding, reason: unknown, now: number, abort = true): void {
    const { phase } = this;
    if (phase === 'over') return;
    this.conclude(phase === 'waiting' ? 'ignore' : (this.firstValue?.finding ?? finding), reason, now);
    if (phase === 'waiting') return this.release();
    if (abort) {
      this.abortReason = { reason };
      this.controller?.abort(reason);
    }
    this.teardown?.();
  }

  /** The timeout is up. */
  wake(): void {
    this.call.runInAsyncScope(() => {
      const error = new CallTimeoutError(this.call.core.name, this.timeoutMs);
      const finding = classifyError(this.call, error);
      const now = performance.now();
      this.stop(finding, error, now);
      this.call.attemptEnded(this, finding, error, true, now);
    });
  }

  /** Gives back whatever the attempt holds, and counts nothing. */
  withdraw(now: number): void {
    this.leave();
    this.circuit.record(this, 'ignore', now);
    this.release();
  }

  /** The work has settled, or never began. */
  release(): void {
    this.limits?.release();
  }

  /** Whether a call made inside this attempt shares its slot in the bulkhead. */
  holds(bulkhead: Bulkhead): boolean {
    return this.limits?.slot === bulkhead;
  }

  /** Calls that `work` makes are inside this attempt. */
  inScope<T>(work: () => T): T {
    return this.scope === undefined ? work() : this.scope.run(work);
  }

  closeScope(): void {
    this.scope?.close();
  }

  run(): void {
    this.teardown = undefined;
    if (this.scope === undefined) this.call.run(this);
    else this.scope.run(() => this.call.run(this));
  }

  settle(finding: Finding, outcome: unknown, thrown: boolean): void {
    const now = performance.now();
    // A user's `classify` may have cancelled the call.
    if (this.phase !== 'over') this.conclude(finding, outcome, now);
    // Before the call goes on, so that a retry or a fallback finds the slot free.
    this.release();
    this.call.attemptEnded(this, finding, outcome, thrown, now);
  }

  private conclude(finding: Finding, outcome: unknown, now: number): void {
    const { circuit } = this;
    const result = this.weigh(finding, now);
    // A stream's latency is the wait for its first value.
    const latencyMs = this.firstValue?.latencyMs ?? now - this.startedAt;
    if (this.firstValue !== undefined) this.startedAt = now - latencyMs;
    this.leave();
    circuit.counts.addResult(result);
    if (result !== 'ignore') circuit.recordLatency(latencyMs, now);
    if (this.call.core.runtime.isObserved) this.announce(result, outcome, latencyMs);
    if (result !== 'success' && result !== 'ignore' && this.generation === circuit.generation) {
      this.call.core.runtime.fleet?.failed(circuit, this.repeat, now);
    }
    circuit.record(this, result, now);
  }

  private weigh(finding: Finding, now: number): Result {
    if (finding !== 'cancelled') return this.circuit.weigh(finding, now);
    return this.circuit.weighVainWait(this.startedAt, Math.min(this.timeoutMs, this.call.settings.deadlineMs), now);
  }

  private announce(result: Result, error: unknown, latencyMs: number): void {
    if (result === 'success') this.circuit.emit({ type: 'success', latencyMs });
    else if (result === 'ignore') this.circuit.emit({ type: 'ignored' });
    else this.circuit.emit({ type: 'failure', latencyMs, error, timedOut: result === 'timeout' });
  }

  private leave(): void {
    if (this.phase === 'running' || this.phase === 'streaming') this.circuit.counts.addInFlight(-1);
    this.phase = 'over';
    this.alarm?.cancel();
    this.call.unlink(this);
    this.limits?.leaveQueue();
    if (this.limits?.slot === undefined) this.closeScope();
  }
}

function holdsSlotOf(attempt: Attempt, circuit: CircuitEntry): boolean {
  return attempt.circuit === circuit && attempt.generation === circuit.generation;
}
