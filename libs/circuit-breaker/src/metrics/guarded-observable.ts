import { Observable, Subscriber, type Observer, type Operator, type Subscription } from 'rxjs';

type Listener<T> = Partial<Observer<T>> | ((value: T) => void) | null;

/**
 * An Observable whose listeners' errors go to `report`, also through `pipe`.
 * RxJS would rethrow them from a timer, which ends the process.
 */
export class GuardedObservable<T> extends Observable<T> {
  constructor(
    source: Observable<T>,
    private readonly report: (error: unknown) => void,
  ) {
    super((subscriber) => source.subscribe(subscriber));
  }

  override lift<R>(operator?: Operator<T, R>): Observable<R> {
    return new GuardedObservable(super.lift(operator), this.report);
  }

  override subscribe(
    listener?: Listener<T>,
    error?: ((error: unknown) => void) | null,
    complete?: (() => void) | null,
  ): Subscription {
    if (listener instanceof Subscriber) return super.subscribe(listener);
    const observer: Partial<Observer<T>> =
      typeof listener === 'object' && listener !== null
        ? listener
        : { next: listener ?? undefined, error: error ?? undefined, complete: complete ?? undefined };
    return super.subscribe({
      next: (value) => this.guard(observer, observer.next, value),
      error: (thrown) => this.guard(observer, observer.error ?? this.report, thrown),
      complete: () => this.guard(observer, observer.complete, undefined),
    });
  }

  private guard<Value>(observer: object, handler: ((value: Value) => unknown) | undefined, value: Value): void {
    try {
      (handler?.call(observer, value) as Promise<unknown> | undefined)?.catch?.(this.report);
    } catch (thrown) {
      this.report(thrown);
    }
  }
}
