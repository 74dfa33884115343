/** One call's place in a store of good values. */
export interface StoredAnswer {
  save(value: unknown): void;
  /** The dependency has withdrawn the answer. */
  forget(): void;
  load(): { value: unknown } | undefined;
}

/** What answers a call that failed or was refused. */
export interface FallbackPolicy {
  readonly run: (self: unknown, error: unknown, args: readonly unknown[], stored: StoredAnswer | undefined) => unknown;
  readonly when?: ((error: unknown) => boolean) | undefined;
  /** Asked as the call begins, before the method can change its arguments. */
  readonly storeFor?: ((self: unknown, args: readonly unknown[]) => StoredAnswer | undefined) | undefined;
}

/** A fallback that keeps state, such as `lastGood()`. Each method of each app makes its own from it. */
export interface StatefulFallback {
  /** Not for users. */
  createFallback(): FallbackPolicy;
}

export function isStatefulFallback(value: unknown): value is StatefulFallback {
  return typeof (value as Partial<StatefulFallback> | null | undefined)?.createFallback === 'function';
}

export function toFallbackPolicy(fallback: StatefulFallback | ((...args: never[]) => unknown)): FallbackPolicy {
  if (typeof fallback !== 'function') return fallback.createFallback();
  return { run: (self, error, args) => Reflect.apply(fallback, self, [error, ...args]) };
}
