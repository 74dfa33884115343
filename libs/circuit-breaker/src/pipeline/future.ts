type Step<T, Next> = (value: T) => Next | Future<Next>;

/**
 * A value that may be yet to come. It is a Promise without rejection whose callbacks run at once, not in a later job.
 * That keeps a synchronous Observable synchronous, and makes a policy cost a quarter of what a Promise would.
 * It can be awaited. A callback runs in the async context of whoever resolves it.
 */
export class Future<T> {
  isResolved = false;
  private value: T | undefined = undefined;
  /** The futures that `then` has returned, as a list. */
  private firstDependent: Future<unknown> | undefined = undefined;
  private nextDependent: Future<unknown> | undefined = undefined;
  private step: Step<never, unknown> | undefined = undefined;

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
    for (let each = this.firstDependent; each !== undefined; each = each.nextDependent) each.follow(value);
  }

  then<Next>(step: Step<T, Next>): Future<Next> {
    const dependent = new Future<Next>();
    dependent.step = step;
    if (this.isResolved) dependent.follow(this.value);
    else this.append(dependent);
    return dependent;
  }

  private append(dependent: Future<unknown>): void {
    let last = this.firstDependent;
    if (last === undefined) return void (this.firstDependent = dependent);
    while (last.nextDependent !== undefined) last = last.nextDependent;
    last.nextDependent = dependent;
  }

  private follow(input: unknown): void {
    const result = this.step!(input as never) as T | Future<T>;
    if (result instanceof Future) result.then((value) => this.resolve(value));
    else this.resolve(result);
  }
}
