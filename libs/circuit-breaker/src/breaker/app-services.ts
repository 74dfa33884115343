import { Subject, type Observable } from 'rxjs';
import { show } from '../errors/wording.js';
import type { CircuitBreakerEvent, EventOrigin } from '../metrics/events.js';
import { GuardedObservable } from '../metrics/guarded-observable.js';
import { Log } from '../metrics/log.js';
import { Timers } from '../timers/timers.js';
import type { Fleet } from './fleet.js';

/** What the breakers of one app share: timers, the log, events, and the link to other instances. */
export class AppServices {
  readonly timers = new Timers();
  readonly log: Log = new Log((error) => this.log.warnProcess(error));
  fleet: Fleet | undefined = undefined;
  /** The app has begun to close, so no call is retried or waits for its circuit. */
  isClosing = false;
  /** For tests: retries follow at once. */
  skipBackoff = false;
  /** Every attempt runs in a scope, so that any code can tell whether a breaker is around it. */
  tracksEveryCall = false;

  private readonly everything = new Subject<CircuitBreakerEvent>();
  private readonly transitions = new Subject<CircuitBreakerEvent & { type: 'state-change' }>();
  readonly events$ = this.guard(this.everything);
  /** Unlike `events$`, listening to this adds no work to calls. */
  readonly stateChanges$ = this.guard(this.transitions);
  private readonly undelivered: CircuitBreakerEvent[] = [];

  /** Events about single calls are built only while someone listens. */
  get isObserved(): boolean {
    return this.everything.observed;
  }

  /** An event that a listener causes, as by `reset()`, waits until every listener has had the present one. */
  emit(event: CircuitBreakerEvent): void {
    if (this.undelivered.push(event) > 1) return;
    for (const next of this.undelivered) {
      if (next.type === 'state-change') this.transitions.next(next);
      this.everything.next(next);
    }
    this.undelivered.length = 0;
  }

  /** Tells of a fault beside a call, such as a user's callback that threw. */
  report(origin: EventOrigin, source: string, error: unknown): void {
    this.log.failure(`Breaker ${show(origin.breaker)}: ${source}`, error);
    this.emit({ ...origin, type: 'error', source, error });
  }

  protected completeEvents(): void {
    this.transitions.complete();
    this.everything.complete();
  }

  private guard<T>(source: Observable<T>): Observable<T> {
    return new GuardedObservable(source, (error) => this.log.failure('A listener on events$', error));
  }
}
