// A function that returns an Observable may do its work without a subscriber, as `ClientProxy.emit` does.
import { AsyncResource, executionAsyncId } from 'node:async_hooks';
import { isObservable, NEVER, Observable, ReplaySubject, type Subscriber, type Subscription } from 'rxjs';
import type { CallConfig } from '../breaker/call-config.js';
import type { Invocation } from '../pipeline/call.js';
import { LinkedList, type Linked } from '../timers/linked-list.js';
import { afterMicrotasks } from '../timers/real-time.js';
import { observe, toObservable, type HeadStart } from './observable.js';
import type { StreamAttempt } from './stream-attempt.js';

/** Whether the result is an Observable that runs whether or not it has a subscriber. */
export function isHot(result: unknown): boolean {
  return isObservable(result) && 'connect' in result;
}

/** Runs `chore` once the pending promise jobs are done, unless `isNeeded` says no. Nest subscribes in such a job. */
function afterThisTurn(isNeeded: () => boolean, chore: () => void): void {
  void Promise.resolve().then(() => isNeeded() && afterMicrotasks(() => isNeeded() && chore()));
}

/** The calls of this turn that have neither a subscriber nor been made, oldest first. */
const unmade = new LinkedList<UnmadeCall>();

/** Another request may cause it to be made, so it keeps its caller's context. */
class UnmadeCall extends AsyncResource implements Linked<UnmadeCall> {
  previous: UnmadeCall | undefined = undefined;
  next: UnmadeCall | undefined = undefined;
  isListed = true;
  early: EarlyCall | undefined = undefined;

  constructor(readonly invocation: Invocation) {
    super('CircuitBreakerUnmadeCall', executionAsyncId());
    unmade.append(this);
  }

  leaveList(): void {
    if (this.isListed) unmade.remove(this);
    this.isListed = false;
  }

  make(): void {
    this.leaveList();
    this.early = this.runInAsyncScope(() => new EarlyCall(this.invocation, false));
  }
}

/** A later call must not overtake those that nobody has subscribed to, since they may be events. */
function makeCallsBefore(call?: UnmadeCall): void {
  while (unmade.first !== undefined && unmade.first !== call && call?.isListed !== false) unmade.first.make();
}

/**
 * Whether the function may run before it has a subscriber: it is sure to be admitted, and no policy has to follow the
 * work that it starts. It then reads its arguments when it would with no breaker.
 */
function mayRunAtOnce({ config: { core, settings }, key }: Invocation): boolean {
  const { bulkhead, rateLimit, throttle } = core.settings;
  const hasPolicy = (bulkhead ?? rateLimit ?? throttle ?? core.pool ?? settings.retry ?? settings.hedge) !== undefined;
  return !hasPolicy && settings.deadlineMs === Infinity && !(core.peek(key) ?? core.root).hasTrouble;
}

/** Makes the call now if it may. Otherwise that is at subscription, or at the end of this turn if nobody has subscribed. */
export function observeSoon(invocation: Invocation): Observable<unknown> {
  if (mayRunAtOnce(invocation)) {
    makeCallsBefore();
    const early = new EarlyCall(invocation, false);
    return new Observable((subscriber) => early.join(subscriber));
  }
  const call = new UnmadeCall(invocation);
  afterThisTurn(
    () => call.isListed,
    () => call.make(),
  );
  return new Observable((subscriber) => {
    makeCallsBefore(call);
    call.leaveList();
    return call.early === undefined ? observe(invocation).subscribe(subscriber) : call.early.join(subscriber);
  });
}

/** Makes the call of a function that is known to return a hot Observable. It starts now, so events keep their order. */
export function observeNow(invocation: Invocation, headStart?: HeadStart): Observable<unknown> {
  makeCallsBefore();
  const early = new EarlyCall(invocation, true, headStart);
  const observable = new Observable((subscriber) => early.join(subscriber));
  return Object.assign(observable, { connect: () => early.subscription });
}

/**
 * A call that begins with no subscriber. A hot result is followed to its end, and all subscribers share that one call.
 * A cold result is set aside for the first subscriber, and the call is withdrawn, so that it holds no slot.
 */
class EarlyCall {
  readonly subscription: Subscription;
  private readonly answers = new ReplaySubject<unknown>(1);
  private headStart: HeadStart | undefined = undefined;
  private hasRun = false;
  private isJoined = false;
  private hasValue = false;
  /** This call has no answer for a subscriber, who therefore makes a new one. */
  private isSpent = false;

  constructor(
    private readonly invocation: Invocation,
    private isHot: boolean,
    headStart?: HeadStart,
  ) {
    const noted = invocation.with((run) => ((this.hasRun = true), invocation.work(run)), invocation.fallback);
    this.subscription = observe(noted, headStart, (result, attempt) => this.toSource(result, attempt!)).subscribe({
      next: (value) => {
        this.hasValue = true;
        this.answers.next(value);
      },
      error: (error: unknown) => {
        // A limit may well admit a later subscriber, as when `mergeAll(5)` works through a list.
        this.isSpent = !this.hasRun && !this.isHot;
        this.logUnlessJoined(error);
        this.answers.error(error);
      },
      complete: () => {
        // The withdrawn call got its turn back, but its source is made for that target, so the turn is used.
        if (this.headStart?.circuit.origin.target !== undefined) invocation.config.core.pool?.next();
        this.answers.complete();
      },
    });
  }

  join(subscriber: Subscriber<unknown>): Subscription {
    if (this.hasRun && this.headStart?.isFallback) {
      // The function has thrown, and that has been counted, so its fallback answers with no new call.
      this.isJoined = true;
      return toObservable(this.headStart.source).subscribe(subscriber);
    }
    if (this.isSpent || (this.isJoined && !this.isHot))
      return observe(this.invocation, this.headStart).subscribe(subscriber);
    this.isJoined = true;
    // An event's end follows its value at once, so only a feed is still running in a later job.
    subscriber.add(() => (this.isHot ? void Promise.resolve().then(() => this.leaveFeed()) : this.end()));
    return this.answers.subscribe(subscriber);
  }

  private toSource(result: unknown, attempt: StreamAttempt): Observable<unknown> {
    const { isFallback, controller, circuit } = attempt.run;
    if (!isFallback) this.isHot = isHot(result);
    if (this.isJoined || this.isHot) return toObservable(result, attempt);

    // A promise may be rejected before anyone subscribes.
    const promise = isObservable(result) ? undefined : Promise.resolve(result);
    promise?.catch((error: unknown) => this.headStart!.source && this.logUnlessJoined(error));
    this.headStart = { source: promise ?? result, controller, circuit, isFallback };
    this.isSpent = true;
    attempt.withdraw();
    return NEVER;
  }

  private leaveFeed(): void {
    if (this.hasValue && !this.answers.observed && !this.subscription.closed) this.end();
  }

  private end(): void {
    this.isSpent = true;
    this.subscription.unsubscribe();
  }

  private logUnlessJoined(error: unknown): void {
    logUnheard(this.invocation.config, error, () => !this.isJoined);
  }
}

/** Logs the error unless someone has come to hear it by the end of this turn. */
export function logUnheard(config: CallConfig, error: unknown, isUnheard: () => boolean): void {
  afterThisTurn(isUnheard, () => config.core.runtime.log.unheard(config.core.root.origin, config.method, error));
}
