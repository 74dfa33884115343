type Step<T, Next, Context> = (value: T, context: Context) => Next | Future<Next>;

/**
 * A value that may be yet to come. It is a Promise without rejection whose callbacks run at once, not in a later job.
 * That keeps a synchronous Observable synchronous, and makes a policy much cheaper than a Promise would.
 * It can be awaited. A callback runs in the async context of whoever resolves it.
 */
export class Future<T> {
  isResolved = false;
  /** Until the future is resolved, this holds the context for its step. */
  private value: unknown;
  private step: Step<never, unknown, never> | undefined;
  /** The futures that `then` has returned, as a list. */
  private firstDependent: Future<unknown> | undefined = undefined;
  private nextDependent: Future<unknown> | undefined = undefined;

  constructor(step?: Step<never, unknown, never>, context?: unknown) {
    this.step = step;
    this.value = context;
  }

  static of<T>(value: T): Future<T> {
    const future = new Future<T>();
    future.resolve(value);
    return future;
  }

  static from<T>(promise: Promise<T>): Future<T> {
    const future = new Future<T>();
    void promise.then((value) => future.resolve(value));
    return future;
  }

  /** Only the first call has an effect. */
  resolve(value: T): void {
    if (this.isResolved) return;
    this.isResolved = true;
    this.value = value;
    let dependent = this.firstDependent;
    this.firstDependent = undefined;
    while (dependent !== undefined) {
      const { nextDependent } = dependent;
      dependent.nextDependent = undefined;
      dependent.follow(value);
      dependent = nextDependent;
    }
  }

  /** `context` is passed on to `step`. A policy that every call uses is spared a closure by that. */
  then<Next>(step: Step<T, Next, never>): Future<Next>;
  then<Next, Context>(step: Step<T, Next, Context>, context: Context): Future<Next>;
  then<Next>(step: Step<T, Next, never>, context?: unknown): Future<Next> {
    const dependent = new Future<Next>(step, context);
    this.add(dependent);
    return dependent;
  }

  private add(dependent: Future<unknown>): void {
    if (this.isResolved) dependent.follow(this.value);
    else if (this.firstDependent === undefined) this.firstDependent = dependent;
    else this.firstDependent.append(dependent);
  }

  private append(sibling: Future<unknown>): void {
    if (this.nextDependent === undefined) this.nextDependent = sibling;
    else this.nextDependent.append(sibling);
  }

  /** If the step returns a future, this one follows that, with no step left. */
  private follow(input: unknown): void {
    const { step } = this;
    const result = (step === undefined ? input : step(input as never, this.value as never)) as T | Future<T>;
    if (!(result instanceof Future)) return this.resolve(result);
    this.step = undefined;
    result.add(this);
  }
}
