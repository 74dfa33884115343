import { Subject, type Observable } from 'rxjs';
import { show } from '../errors/wording.js';
import { Timers } from '../timers/timers.js';
import type { BreakerCore } from './breaker-core.js';
import type { CircuitBreakerEvent, EventOrigin } from '../metrics/events.js';
import { GuardedObservable } from '../metrics/guarded-observable.js';
import { Log } from '../metrics/log.js';
import type { Fleet } from '../registry/shared-state.js';

/** What the breakers of one app share. */
export class Runtime {
  readonly cores = new Map<string, BreakerCore>();
  readonly timers = new Timers();
  readonly log: Log = new Log((error) => this.log.warnProcess(error));
  /** Run when the app closes. */
  readonly cleanups = new Set<() => void>();
  fleet: Fleet | undefined = undefined;
  /** For tests: retries follow at once. */
  skipBackoff = false;

  private closing: Promise<void> | undefined = undefined;
  private readonly everything = new Subject<CircuitBreakerEvent>();
  private readonly transitions = new Subject<CircuitBreakerEvent & { type: 'state-change' }>();
  readonly events$ = this.guard(this.everything);
  /** Unlike `events$`, listening to this adds no work to calls. */
  readonly stateChanges$ = this.guard(this.transitions);

  /** Events about single calls are built only while someone listens. */
  get isObserved(): boolean {
    return this.everything.observed;
  }

  emit(event: CircuitBreakerEvent): void {
    if (event.type === 'state-change') this.transitions.next(event);
    this.everything.next(event);
  }

  /** Tells of a fault beside a call, such as a user's callback that threw. */
  report(origin: EventOrigin, source: string, error: unknown): void {
    this.log.failure(`Breaker ${show(origin.breaker)}: ${source}`, error);
    this.emit({ ...origin, type: 'error', source, error });
  }

  /** A second call waits for the first, which may still be delivering an override. */
  close(): Promise<void> {
    return (this.closing ??= this.shutDown());
  }

  private async shutDown(): Promise<void> {
    // A listener that is being completed may close the registry again.
    if (this.timers.isClosed) return;
    this.timers.close();
    for (const cleanup of this.cleanups) cleanup();
    for (const core of this.cores.values()) core.stopRetries();
    this.transitions.complete();
    this.everything.complete();
    const { fleet } = this;
    this.fleet = undefined;
    await fleet?.leave();
  }

  private guard<T>(source: Observable<T>): Observable<T> {
    return new GuardedObservable(source, (error) => this.log.failure('A listener on events$', error));
  }
}
