import { Observable } from 'rxjs';
import { brand } from '../errors/brand.js';
import { ProtectedGenerator } from './generator.js';
import { toObservable } from './observable.js';

/**
 * The answer of a method that has not yet shown what it returns, when its call is refused or queued.
 * The caller can `await` it, `pipe` it or iterate over it.
 */
export class PromiseOrObservable extends Observable<unknown> implements PromiseLike<unknown> {
  private generator: ProtectedGenerator | undefined = undefined;
  private isHeard = false;

  constructor(
    private readonly promise: Promise<unknown>,
    onError: (error: unknown, isUnheard: () => boolean) => void,
  ) {
    super((subscriber) => toObservable(this.listen()).subscribe(subscriber));
    // An Observable that nobody subscribes to is no unhandled rejection.
    promise.catch((error: unknown) => onError(error, () => !this.isHeard));
  }

  private listen(): Promise<unknown> {
    this.isHeard = true;
    return this.promise;
  }

  then<Fulfilled, Rejected>(
    fulfilled?: ((value: unknown) => Fulfilled | PromiseLike<Fulfilled>) | null,
    rejected?: ((error: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    return this.listen().then(fulfilled, rejected);
  }

  catch(rejected?: ((error: unknown) => unknown) | null): Promise<unknown> {
    return this.listen().catch(rejected);
  }

  finally(settled?: (() => void) | null): Promise<unknown> {
    return this.listen().finally(settled);
  }

  [Symbol.asyncIterator](): ProtectedGenerator {
    return (this.generator ??= new ProtectedGenerator((toSource) => toSource(this.listen())));
  }

  next(sent?: unknown): Promise<IteratorResult<unknown>> {
    return this[Symbol.asyncIterator]().next(sent);
  }

  return(value?: unknown): Promise<IteratorResult<unknown>> {
    return this[Symbol.asyncIterator]().return(value);
  }

  throw(error: unknown): Promise<IteratorResult<unknown>> {
    return this[Symbol.asyncIterator]().throw(error);
  }
}

/** A real Promise that can also be iterated over: SWC declares a compiled async generator as returning a Promise. */
export function alsoIterable(promise: Promise<unknown>): Promise<unknown> {
  let generator: ProtectedGenerator | undefined;
  const iterate = (): ProtectedGenerator =>
    (generator ??= new ProtectedGenerator((toSource) => toSource(withoutIterator())));
  const withoutIterator = (): Promise<unknown> => promise.then();
  return Object.defineProperties(promise, {
    [Symbol.asyncIterator]: { value: iterate },
    next: { value: (sent?: unknown) => iterate().next(sent) },
    return: { value: (value?: unknown) => iterate().return(value) },
    throw: { value: (error: unknown) => iterate().throw(error) },
  });
}

brand(PromiseOrObservable, 'PromiseOrObservable');
